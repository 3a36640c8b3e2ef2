//! A mock model server on loopback.
//!
//! It streams OpenAI chat completions, Anthropic Messages and OpenAI Responses. Its replies follow a
//! script in the user message, so one test works with every runner.
//!
//! A directive is `::name` at the start of a line or after a space. Its argument ends at the end of
//! the line or at the next directive. For `::sh` and `::tool`, that is the next directive outside
//! quotes, so scripts can be nested. Other text is ignored. The script is the newest user message
//! that contains a directive.
//!
//! ```text
//! ::times 2 ::http 429 ::read notes.txt ::barrier after-read ::say done ::then ::say fixed
//! ```
//!
//! | Text | Effect |
//! |---|---|
//! | (none) | sends `echo: ` and the user's other text, or after a tool call `result: ` and its output |
//! | `::say TEXT` | sends one delta, in which `\n` is a newline |
//! | `::split TEXT` | like `::say`, with one byte in each packet |
//! | `::result` | sends the output of the latest tool calls |
//! | `::think TEXT` | sends reasoning text |
//! | `::deltas N` | sends N deltas of one `x` |
//! | `::megabytes N` | sends N million `x` in deltas of 1,000 bytes |
//! | `::empty` | sends no text |
//! | `::length` | ends the reply as truncated by the token limit |
//! | `::refuse` | ends the reply as refused by a safety filter |
//! | `::usage IN OUT [READ [WRITE]]` | sets the token counts (default 100 and 20); IN excludes cached tokens |
//!
//! A tool call ends the reply, and the script continues in the next reply.
//!
//! | Tool calls | Effect |
//! |---|---|
//! | `::tool NAME [JSON]` | calls NAME, which may differ in case from the offered tool or omit its MCP prefix |
//! | `::sh COMMAND`, `::read PATH`, `::write PATH TEXT` | calls the runner's tool for that operation |
//! | `::also` | puts the calls before and after it in one reply |
//! | `::repeat` | repeats this reply indefinitely, also for later messages that no `::then` covers. A reply without text or a call gets a read-only call |
//!
//! | Faults and timing | Effect |
//! |---|---|
//! | `::http STATUS [after=SECONDS] [TEXT]` | sends an HTTP error with Retry-After, or an error event if text was already sent |
//! | `::hang` | sends nothing more until the client disconnects |
//! | `::stall` | sends the whole reply except `[DONE]`, then behaves like `::hang` |
//! | `::disconnect` | closes the connection |
//! | `::disconnect clean` | terminates the HTTP body correctly, before the reply is complete |
//! | `::malformed` | sends an event that is not valid JSON |
//! | `::noreasoning` | responds with 400 if the request enables reasoning |
//! | `::barrier NAME` | blocks until [`MockModelServer::open_barrier`]; see [`MockModelServer::wait_for_barrier`] |
//! | `::sleep MS` | sleeps; for manual tests and to provoke races, never to order the steps of a test |
//! | `::times N` | applies the next directive only to the first N requests with an identical script |
//! | `::only MODEL` | applies the next directive only to `small`, `large` or that model id |
//! | `::then` | applies the rest of the script to the next user message without directives |
//!
//! A request gets a 404 if its model id contains `unknown`, and a 400 if its script is invalid.
//! [`MockModelServer::set_limits`] and [`MockModelServer::set_fault`] reject requests as a provider does.

mod conversation;
mod directive;
mod encoder;
mod handler;
mod handler_server;
mod http;
mod limits;
mod plan;
mod request;
mod script;
mod server;
mod state;
mod tool_call;

pub use handler_server::{HandlerResponse, HandlerServer, ReceivedRequest};
pub use limits::{ProviderFault, ProviderLimits, RequestCounts, TOKENS_PER_REQUEST};
pub use request::ModelRequest;
pub use server::MockModelServer;
