//! Token usage, prices, providers, replies and errors of language models. This crate performs no I/O.

mod budget;
mod classifier;
mod error;
mod file_section;
mod image;
pub mod json;
mod mock;
pub mod pacing;
mod pricing;
mod provider;
mod redactor;
mod reply;
mod url;
mod usage;

pub use budget::{Budget, BudgetExceeded, CostLimit};
pub use classifier::{ModelErrorKind, RecoveryAction, RequestChange};
pub use error::ModelError;
pub use file_section::{FILE_CLOSING_TAG, format_file_header, split_leading_files};
pub use image::{ImageSource, PromptImage};
pub use mock::{MOCK_PROVIDER, MockModel, MockTurn};
pub use pricing::{PriceError, PriceSchedule, PriceTier, Prices, TOKENS_PER_PRICE_UNIT};
pub use provider::{
    CallIdFormat, ModelApi, ModelProviders, NativeModel, OutputLimitField, ProviderError,
    ProviderQuirks,
};
pub use redactor::SecretRedactor;
pub use reply::{ReplyContent, TASK_FAILED_MARKER, classify_reply};
pub use url::get_url_address;
pub use usage::Usage;
