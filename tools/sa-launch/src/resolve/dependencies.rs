//! Resolves `--after` to run ids.

use std::collections::HashMap;

use sa_cli::Result;
use sa_runs::deadlock::check_self_wait;
use sa_store::RunId;

use crate::resolve::cache::Cache;
use crate::resolve::error::ResolveError;
use crate::resolve::inputs::RunInputs;

#[derive(Default)]
pub struct DependencyResolver {
    /// The named runs of earlier batch lines, which are not in the store yet.
    batch_run_ids: HashMap<String, RunId>,
    stored_run_ids: Cache<String, RunId>,
    /// The references in earlier batch lines that named no line before them, each with its option.
    external_references: HashMap<String, &'static str>,
}

impl DependencyResolver {
    pub fn resolve_dependencies(&mut self, inputs: RunInputs) -> Result<Vec<RunId>> {
        let RunInputs { context, options, defaults, .. } = inputs;
        if options.after.is_empty() {
            return Ok(defaults
                .previous
                .as_ref()
                .map_or_default(|previous| previous.dependency_ids.clone()));
        }

        let mut dependency_ids = Vec::new();
        for reference in &options.after {
            let run_id = match self.find_batch_run(reference) {
                Some(run_id) => run_id,
                None => self.stored_run_ids.get_or_compute(reference.clone(), || {
                    Ok(context.store.find_run(reference)?.get_id())
                })?,
            };
            if run_id == defaults.record.id {
                return Err(ResolveError::SelfDependency { run_id }.into());
            }
            dependency_ids.push(run_id);
        }
        check_self_wait(&context.store, &context.caller, &dependency_ids)?;
        Ok(dependency_ids)
    }

    /// Rejects a batch line whose name an earlier line has already resolved to a run in the store.
    pub fn check_line_order(&mut self, inputs: RunInputs) -> Result<(), ResolveError> {
        let RunInputs { context, options, .. } = inputs;
        if let Some(name) = &options.name
            && let Some(&option_name) = self.external_references.get(name)
            // `base` can also name a git revision.
            && context.store.find_run(name).is_ok()
        {
            return Err(ResolveError::ForwardReference { name: name.clone(), option_name });
        }

        // A reference on the command line is meant for an existing run.
        let command_line = &context.invocation.options;
        if options.after != command_line.after {
            for reference in &options.after {
                self.add_external_reference(reference, "after");
            }
        }
        if let Some(reference) = &options.base
            && options.base != command_line.base
        {
            self.add_external_reference(reference, "base");
        }
        Ok(())
    }

    fn add_external_reference(&mut self, reference: &str, option_name: &'static str) {
        if self.find_batch_run(reference).is_none() {
            self.external_references.insert(reference.to_owned(), option_name);
        }
    }

    /// Lets later lines of the batch refer to `run_id` by `name`.
    pub fn register_batch_run(&mut self, name: String, run_id: RunId) {
        self.batch_run_ids.insert(name, run_id);
    }

    pub fn find_batch_run(&self, name: &str) -> Option<RunId> {
        self.batch_run_ids.get(name).copied()
    }
}
