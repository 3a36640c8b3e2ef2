//! The prices and context sizes of models: from config.toml, else from the table of the `genai-prices` crate.

mod catalog;
mod identity;
mod supplement;
mod table;

pub use catalog::PriceCatalog;
pub use identity::ModelIdentity;
pub use table::{PRICE_TABLE_DATE, PRICE_TABLE_VERSION};
