//! Loads the agent file that `--agent` selects.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use sa_cli::launch::options::LaunchOptions;
use sa_cli::{Error, Result};
use sa_config::{AgentDefinition, TrustMode, find_agent};

use crate::resolve::cache::Cache;
use crate::resolve::context::LaunchContext;
use crate::resolve::error::ResolveError;

#[derive(Default)]
pub struct AgentFileLoader {
    /// By the value of `--agent` and the working directory.
    definitions: Cache<(String, PathBuf), Rc<AgentDefinition>>,
}

impl AgentFileLoader {
    /// Returns the definition of `options.agent`, or one that sets nothing.
    pub fn load_definition(
        &mut self,
        context: &LaunchContext,
        options: &LaunchOptions,
        working_directory: &Path,
    ) -> Result<Rc<AgentDefinition>> {
        let Some(reference) = &options.agent else {
            return Ok(Rc::new(AgentDefinition { project_context: true, ..Default::default() }));
        };

        let trust_mode = if options.trust { TrustMode::TrustAll } else { TrustMode::RecordedOnly };
        let cache_key = (reference.clone(), working_directory.to_owned());
        let definition = self.definitions.get_or_compute(cache_key, || {
            find_agent(reference, working_directory, trust_mode)
                .map(Rc::new)
                .map_err(Error::new_usage)
        })?;

        let is_called_by_model =
            context.invocation.is_delegated || context.find_calling_agent().is_some();
        if definition.is_manual && is_called_by_model {
            return Err(ResolveError::ManualAgent { agent: definition.name.clone() }.into());
        }
        if !definition.extensions.is_empty() {
            context.caller.require_tool("bash", "an agent with extensions")?;
        }
        for warning in &definition.warnings {
            context.warn_once(format!("{}: {warning}", definition.name));
        }
        Ok(definition)
    }
}
