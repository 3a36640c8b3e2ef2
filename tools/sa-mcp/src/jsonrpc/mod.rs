//! JSON-RPC over stdio as MCP specifies it: one message or batch on each line, and cancellable requests.

mod cancellation;
mod dispatcher;
mod error;
mod message;
mod output;
mod transport;

pub use cancellation::CancellationToken;
pub use dispatcher::RequestHandler;
pub use error::{ErrorCode, JsonRpcError};
pub use message::{Request, is_identifier};
pub use output::send_notification;
pub use transport::serve_stdio;
