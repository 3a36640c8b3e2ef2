//! The inputs from which each part of one run is computed.

use sa_cli::launch::options::LaunchOptions;
use sa_store::RunKind;

use crate::invocation::RunSource;
use crate::resolve::context::LaunchContext;
use crate::resolve::defaults::RunDefaults;
use crate::resolve::template::{ExpandedText, PREVIOUS_PLACEHOLDER, Template};

#[derive(Clone, Copy)]
pub struct RunInputs<'a> {
    pub context: &'a LaunchContext,
    pub options: &'a LaunchOptions,
    /// The item of `--each`.
    pub item: Option<&'a str>,
    pub defaults: &'a RunDefaults,
}

impl RunInputs<'_> {
    pub fn get_kind(&self) -> RunKind {
        self.defaults.record.kind
    }

    /// Returns `text` with the item in place of each item placeholder.
    pub fn substitute_item(&self, text: &str) -> String {
        self.build_template(text).substitute_item()
    }

    /// Expands `text`, which is the command's argument at `argument_index`, or the task if that is `None`.
    pub fn expand_placeholders(&self, text: &str, argument_index: Option<usize>) -> ExpandedText {
        let template = self.build_template(text);
        let invocation = &self.context.invocation;
        // The caller of another tool cannot pass `--after`.
        let accepts_after =
            !invocation.is_workflow && !matches!(invocation.source, RunSource::List(_));
        if accepts_after && !template.has_dependencies && text.contains(PREVIOUS_PLACEHOLDER) {
            self.context.warn_once("{previous} is not replaced, because the run has no --after");
        }
        if self.item.is_some()
            && let Some(placeholder) = invocation.item_placeholder.find_unreplaced(text)
        {
            self.context.warn_once(format!(
                "{placeholder} is not replaced in the task or in --exec; write {{}} for the item"
            ));
        }
        template.expand_placeholders(argument_index)
    }

    fn build_template<'a>(&'a self, text: &'a str) -> Template<'a> {
        Template {
            text,
            item_placeholder: self.context.invocation.item_placeholder.as_str(),
            item: self.item,
            has_dependencies: !self.options.after.is_empty(),
        }
    }
}
