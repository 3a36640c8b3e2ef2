//! The model providers of the native runner, and the resolution of `PROVIDER/ID` against them.

mod endpoint;
mod error;
mod extra_body;
mod headers;
mod predefined;
mod quirks;
mod resolve;
mod settings;

pub use error::ProviderError;
pub(crate) use headers::ExtraHeaders;
pub use quirks::{CallIdFormat, OutputLimitField, ProviderQuirks};
pub use resolve::{ModelProviders, NativeModel};
pub use settings::ModelApi;
