//! Inserts the results of the `--after` runs in the task and the command's arguments: their answers, and the `-i`
//! files that they may have written.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;

use sa_cli::input::MAX_INPUT_BYTES;
use sa_runs::authorization::Caller;
use sa_store::{Record, RefreshedInput, Request, Run, RunKind, Store};

use super::error::DependencyError;
use crate::input_file::{decode_prompt_text, is_blank, read_input_file, terminate_line};

pub struct DependencyAnswers<'a> {
    request: &'a Request,
    /// The value of `{previous}`: the only answer unchanged, or each of several under a heading.
    replacement: Vec<u8>,
}

impl<'a> DependencyAnswers<'a> {
    /// Reads the answers of `dependencies`, unless `request` has no placeholder.
    pub fn read_answers(
        run: &Run,
        request: &'a Request,
        dependencies: &[Record],
    ) -> Result<Self, DependencyError> {
        let mut replacement = Vec::new();
        if request.placeholders.is_empty() {
            return Ok(Self { request, replacement });
        }

        let store = Store::from_run(run);
        for dependency in dependencies {
            let answer = read_answer(&store, dependency, replacement.len())?;
            if dependencies.len() == 1 {
                replacement = answer;
            } else {
                append_section(&mut replacement, dependency, &answer);
            }
        }
        Ok(Self { request, replacement })
    }

    pub fn expand_task(
        &self,
        mut template: Vec<u8>,
        run_kind: RunKind,
    ) -> Result<Vec<u8>, DependencyError> {
        // In reverse order, a replacement moves neither the remaining inputs nor the placeholders before them.
        let Request { placeholders, refreshed_inputs, .. } = self.request;
        let first_placeholder = placeholders.iter().find(|offset| offset.argument_index.is_none());
        let first_offset = first_placeholder.map_or(0, |placeholder| placeholder.offset);
        let leading_count =
            refreshed_inputs.partition_point(|input| input.byte_range.end < first_offset);
        let (leading_inputs, trailing_inputs) = refreshed_inputs.split_at(leading_count);
        for input in trailing_inputs.iter().rev() {
            refresh_input(&mut template, input, run_kind)?;
        }
        if placeholders.is_empty() {
            return Ok(template);
        }

        let mut task = self.request.substitute_placeholders(None, &template, &self.replacement);
        for input in leading_inputs.iter().rev() {
            refresh_input(&mut task, input, run_kind)?;
        }
        if run_kind == RunKind::Agent && task.trim_ascii().is_empty() {
            return Err(DependencyError::EmptyTask);
        }
        Ok(task)
    }

    /// As in a shell's `$(…)`, an argument does not get the trailing newline of the answer.
    pub fn expand_arguments(&self, templates: &[String]) -> Vec<OsString> {
        let replacement = self.replacement.trim_ascii_end();
        let mut arguments = Vec::new();
        for (index, template) in templates.iter().enumerate() {
            let argument =
                self.request.substitute_placeholders(Some(index), template.as_bytes(), replacement);
            arguments.push(OsString::from_vec(argument));
        }
        arguments
    }
}

/// Replaces the content of `input` in `task` with that of its file. A deleted file keeps the content of the launch.
fn refresh_input(
    task: &mut Vec<u8>,
    input: &RefreshedInput,
    run_kind: RunKind,
) -> Result<(), DependencyError> {
    let RefreshedInput { path, byte_range, allows_empty } = input;
    let build_error = |problem| DependencyError::InvalidInput { path: path.clone(), problem };
    match path.canonicalize() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        Ok(target) if target == *path && target.is_file() => {}
        // A FIFO would block, and a symlink could lead to a file that the launch was not allowed to read.
        _ => return Err(build_error("is no longer a regular file")),
    }
    if task.get(byte_range.clone()).is_none() {
        return Err(build_error("has a corrupt byte range in request.json"));
    }

    let mut content =
        read_input_file(&Caller::default(), path).map_err(DependencyError::UnreadableInput)?;
    if !allows_empty && is_blank(&content) {
        return Err(build_error("is empty; pass --allow-empty if that is expected"));
    }
    if matches!(run_kind, RunKind::Agent | RunKind::External) {
        let text = decode_prompt_text(&content, &path.to_string_lossy())
            .map_err(|error| DependencyError::UnreadableInput(error.into()))?;
        content = text.into_owned().into_bytes();
    }
    // The rest of the task starts on a new line, which replaces any separator that the old content needed.
    let mut end = byte_range.end;
    if end < task.len() {
        end += usize::from(!task[..end].ends_with(b"\n") && task[end] == b'\n');
        terminate_line(&mut content);
    }

    task.splice(byte_range.start..end, content);
    if task.len() > MAX_INPUT_BYTES {
        return Err(build_error("makes the task exceed its size limit"));
    }
    Ok(())
}

/// Reads the answer of `dependency`, which with the `used_bytes` of earlier answers must fit in a task.
fn read_answer(
    store: &Store,
    dependency: &Record,
    used_bytes: usize,
) -> Result<Vec<u8>, DependencyError> {
    let run = store.get_run(dependency.id);
    let file =
        run.get_output().open_verified(dependency).map_err(DependencyError::UnreadableAnswer)?;
    if used_bytes as u64 + file.get_byte_count() > MAX_INPUT_BYTES as u64 {
        return Err(DependencyError::AnswerTooLong {
            run_label: dependency.format_label(),
            max_bytes: MAX_INPUT_BYTES,
        });
    }
    file.into_bytes().map_err(DependencyError::UnreadableAnswer)
}

fn append_section(sections: &mut Vec<u8>, dependency: &Record, answer: &[u8]) {
    if !sections.is_empty() {
        sections.push(b'\n');
    }
    let heading =
        dependency.name.as_deref().or(dependency.item.as_deref()).unwrap_or(dependency.id.as_str());
    sections.extend(format!("## {heading}\n\n").as_bytes());
    sections.extend(answer.trim_ascii_end());
    sections.push(b'\n');
}
