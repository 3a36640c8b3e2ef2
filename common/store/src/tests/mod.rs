//! Tests of the stored format that span several modules.

mod compatibility;
mod fixture;
mod placeholders;
mod stored_bytes;
