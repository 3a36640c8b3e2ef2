//! Reads a run's task from the TASK argument, stdin and the `-i` files.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use sa_cli::Result;
use sa_cli::args::STDIN_ARGUMENT;
use sa_cli::input::{MAX_INPUT_BYTES, build_empty_error, read_stdin};
use sa_cli::terminal::truncate_line;
use sa_os::stdin::RedirectedStdin;
use sa_runs::authorization::Caller;
use sa_store::{RunId, RunKind, RunState, Store};

use crate::input_file::{is_blank, read_input_file};
use crate::invocation::RunSource;
use crate::resolve::cache::Cache;
use crate::resolve::error::ResolveError;
use crate::resolve::image::{ImageError, add_image, detect_media_type};
use crate::resolve::inputs::RunInputs;
use crate::resolve::task::{
    LINE_BREAK, MAX_TITLE_CHARS, PARAGRAPH_BREAK, Task, TextInput, add_text_inputs, decode_text,
    is_prompt,
};

/// A character has at most four bytes.
const MAX_TITLE_BYTES: usize = 4 * MAX_TITLE_CHARS;

#[derive(Default)]
pub struct TaskResolver {
    /// The content of each `-i` pipe or device, which can be read only once.
    stream_contents: Cache<String, Vec<u8>>,
}

impl TaskResolver {
    /// Returns `None` if the prompt is empty and `--allow-empty` accepts that.
    pub fn resolve_task(
        &mut self,
        inputs: RunInputs,
        dependency_ids: &[RunId],
    ) -> Result<Option<Task>> {
        let RunInputs { context, options, defaults, .. } = inputs;
        if let Some(previous) = &defaults.previous
            && let Some(bytes) = previous.repeated_task.clone()
        {
            let refreshed_inputs = previous.refreshed_inputs.clone();
            return Ok(Some(Task { bytes, refreshed_inputs, ..Task::default() }));
        }
        if context.invocation.is_message_in_inbox() {
            return Ok(Some(Task::default()));
        }
        check_item_usage(inputs)?;

        let mut task = read_argument_and_stdin(inputs)?;
        if is_prompt(inputs) {
            // A blank TASK indicates an upstream failure, even if there are `-i` files.
            let is_blank = task.bytes.trim_ascii().is_empty() && task.placeholders.is_empty();
            if is_blank && (options.task.is_some() || options.input.is_empty()) {
                if context.invocation.allows_empty {
                    return Ok(None);
                }
                return Err(build_empty_error("the task"));
            }
            let title_bytes = &task.bytes[..task.bytes.len().min(MAX_TITLE_BYTES)];
            task.title = truncate_line(&String::from_utf8_lossy(title_bytes), MAX_TITLE_CHARS);
        }

        if !options.input.is_empty() {
            self.append_input_files(inputs, dependency_ids, &mut task)?;
        }
        Ok(Some(task))
    }

    fn append_input_files(
        &mut self,
        inputs: RunInputs,
        dependency_ids: &[RunId],
        task: &mut Task,
    ) -> Result<()> {
        let RunInputs { context, options, .. } = inputs;
        let has_pending_dependency = !are_runs_completed(&context.store, dependency_ids);

        let mut text_inputs = Vec::new();
        let mut image_paths = Vec::new();
        let mut total_bytes = task.bytes.len();
        for path in &options.input {
            let content = self.read_input(&context.caller, path)?;
            if is_prompt(inputs)
                && let Some(media_type) = detect_media_type(&content)
            {
                if inputs.get_kind() == RunKind::External {
                    return Err(ImageError::ExternalRunner { path: path.clone() }.into());
                }
                if has_pending_dependency {
                    context.warn_once(format!(
                        "the image {path} is read now, not after the --after runs"
                    ));
                }
                add_image(&mut task.images, path, media_type, content)?;
                image_paths.push(path);
                continue;
            }

            let is_shared =
                inputs.item.is_none() || context.invocation.options.input.contains(path);
            // A list of items may include an empty file, such as `__init__.py`, without any upstream failure.
            let allows_empty = context.invocation.allows_empty || !is_shared;
            // A pending dependency may still write the file.
            let refreshed_path =
                if has_pending_dependency { find_regular_file(path) } else { None };
            if refreshed_path.is_none() && !context.invocation.allows_empty && is_blank(&content) {
                if is_shared {
                    return Err(build_empty_error(&format!("-i {path}")));
                }
                context.warn_once(format!("-i {path} is empty"));
            }

            total_bytes += content.len();
            check_task_size(total_bytes)?;
            text_inputs.push(TextInput { path, content, is_shared, allows_empty, refreshed_path });
        }

        add_text_inputs(inputs, text_inputs, task)?;
        for path in image_paths {
            task.append_section(PARAGRAPH_BREAK, format!("<image path={path:?}/>").as_bytes());
        }
        Ok(check_task_size(task.bytes.len())?)
    }

    fn read_input(&mut self, caller: &Caller, argument: &str) -> Result<Vec<u8>> {
        let path = Path::new(argument);
        if path.is_file() {
            return read_input_file(caller, path);
        }
        self.stream_contents.get_or_compute(argument.to_owned(), || read_input_file(caller, path))
    }
}

fn check_task_size(byte_count: usize) -> Result<(), ResolveError> {
    if byte_count > MAX_INPUT_BYTES {
        return Err(ResolveError::TaskTooLarge { max_mib: MAX_INPUT_BYTES >> 20 });
    }
    Ok(())
}

/// The run of an earlier batch line is not in the store yet, so it counts as not completed.
fn are_runs_completed(store: &Store, run_ids: &[RunId]) -> bool {
    run_ids.iter().all(|&run_id| {
        store.get_run(run_id).read_record().is_ok_and(|record| record.state == RunState::Completed)
    })
}

/// Returns the canonical form of `path`, if it names a regular file and can be stored in JSON.
fn find_regular_file(path: &str) -> Option<PathBuf> {
    std::fs::canonicalize(path).ok().filter(|path| path.is_file() && path.to_str().is_some())
}

fn check_item_usage(inputs: RunInputs) -> Result<(), ResolveError> {
    let invocation = &inputs.context.invocation;
    if invocation.has_item_list() && invocation.options.task.as_deref() == Some(STDIN_ARGUMENT) {
        return Err(ResolveError::TaskAndItemsOnStdin);
    }

    let placeholder = &invocation.item_placeholder;
    if matches!(invocation.source, RunSource::Each { .. })
        && is_prompt(inputs)
        && !placeholder.affects_agent(&invocation.options)
    {
        return Err(ResolveError::TaskWithoutItem { placeholder: placeholder.as_str().to_owned() });
    }
    Ok(())
}

fn read_argument_and_stdin(inputs: RunInputs) -> Result<Task> {
    let invocation = &inputs.context.invocation;
    let is_task_on_stdin = match inputs.options.task.as_deref() {
        _ if invocation.has_item_list() => false,
        Some(argument) => argument == STDIN_ARGUMENT,
        None => is_prompt(inputs),
    };
    if is_task_on_stdin {
        return read_task_from_stdin(inputs);
    }

    let mut task = Task::from_template(inputs, inputs.options.task.as_deref().unwrap_or_default());
    if invocation.appends_stdin {
        let bytes = read_stdin("stdin", MAX_INPUT_BYTES)?;
        if is_blank(&bytes) && !invocation.allows_empty {
            return Err(build_empty_error("stdin"));
        }
        if is_prompt(inputs) {
            task.append_section(PARAGRAPH_BREAK, decode_text(inputs, &bytes, "stdin")?.as_bytes());
        } else {
            task.append_section(LINE_BREAK, &bytes);
        }
    }
    Ok(task)
}

fn read_task_from_stdin(inputs: RunInputs) -> Result<Task> {
    let is_argument_missing = inputs.options.task.is_none() && inputs.defaults.previous.is_none();
    if is_argument_missing && io::stdin().is_terminal() {
        return Err(ResolveError::MissingTask.into());
    }

    let bytes = read_stdin("the task", MAX_INPUT_BYTES)?;
    if is_blank(&bytes) && !inputs.context.invocation.allows_empty {
        // The usual hint, `--allow-empty`, would make the resume start nothing and exit 0.
        if inputs.defaults.previous.is_some() {
            return Err(ResolveError::ResumeWithoutMessage.into());
        }
        if is_argument_missing && RedirectedStdin::detect_redirection().is_none() {
            return Err(ResolveError::MissingTask.into());
        }
        return Err(build_empty_error("the task"));
    }

    if is_prompt(inputs) {
        return Ok(Task::from_template(inputs, &decode_text(inputs, &bytes, "the task")?));
    }
    Ok(Task { bytes, ..Task::default() })
}
