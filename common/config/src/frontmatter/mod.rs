//! Parses the frontmatter of agent files and skills.
//!
//! About one frontmatter in fifteen is not valid YAML, nearly always because of its description.
//! So it is split into fields line by line, and each value is parsed separately: a syntax error in
//! one field cannot discard the restrictions in another.

pub mod field;
pub mod key;
pub mod misplaced;
pub mod scanner;
pub mod value;
mod yaml;
