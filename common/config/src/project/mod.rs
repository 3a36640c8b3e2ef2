//! Loads what a project offers to an agent's prompt: its instruction files and its skills.

mod file;
mod imports;
mod instructions;
mod skills;

pub use file::ProjectFileError;
pub use instructions::{InstructionLoader, LoadedInstructions};
pub use skills::{Skill, SkillCatalog, SkillScope};
