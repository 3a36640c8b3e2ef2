//! Compiles a script to a JavaScript function.
//!
//! Scripts use both `export` and a top-level `return`, which no JavaScript grammar allows together. A script is
//! therefore compiled as a function body, and each `export` is removed when the parser reports it. An `export` in
//! a string or a comment causes no error, so it is never changed.

use rquickjs::{Ctx, Function, Object, Promise};
use sa_cli::{Error, Result};

use crate::engine::exception::{ScriptException, SourceLocation};
use crate::engine::interpreter::{evaluate_code, with_interpreter};
use crate::script::source::Script;

const EXPORT_KEYWORD: &str = "export";
/// The script is the body of the inner function, so it may `return` and may redeclare any name of the API. It
/// starts on the same line, which preserves its line numbers.
const WRAPPER_PREFIX: &str = "(({agent, parallel, pipeline, phase, log, args, budget, workflow, runs, emit, state}) => async () => {";
const WRAPPER_SUFFIX: &str = "\n})";
/// Replaces `export const meta =`. The comma operator lets the value start on a later line than `return`.
const RETURN_META_PREFIX: &str = "return 0,";

#[derive(Debug, thiserror::Error)]
enum ModuleSyntaxError {
    #[error("a script cannot have a default export; return the result instead")]
    DefaultExport,
    #[error("a script cannot import modules; use an agent to access files or the network")]
    Import,
}

/// How `export const meta = VALUE` is compiled.
#[derive(Clone, Copy, PartialEq)]
enum MetaMode {
    Declare,
    /// The script returns `VALUE`, and executes nothing after it.
    Return,
}

struct CompiledScript<'js> {
    function: Function<'js>,
    returns_meta: bool,
}

/// Returns a function that takes the API object and returns the script's body as an async function.
pub fn compile_script<'js>(context: &Ctx<'js>, script: &Script) -> Result<Function<'js>> {
    Ok(compile_with_mode(context, script, MetaMode::Declare)?.function)
}

pub fn check_syntax(script: &Script) -> Result<()> {
    with_interpreter(|context, _| {
        compile_script(context, script)?;
        Ok(())
    })
}

/// Returns `meta.description`. The script is executed only up to the declaration of `meta`, and without the API.
pub fn read_meta_description(script: &Script) -> Result<Option<String>> {
    with_interpreter(|context, _| {
        let compiled = compile_with_mode(context, script, MetaMode::Return)?;
        if !compiled.returns_meta {
            return Ok(None);
        }
        Ok(evaluate_description(context, &compiled.function).ok())
    })
}

fn evaluate_description<'js>(
    context: &Ctx<'js>,
    function: &Function<'js>,
) -> rquickjs::Result<String> {
    let empty_api = Object::new(context.clone())?;
    let body: Function = function.call((empty_api,))?;
    let meta: Object = body.call::<_, Promise>(())?.finish()?;
    meta.get("description")
}

fn compile_with_mode<'js>(
    context: &Ctx<'js>,
    script: &Script,
    meta_mode: MetaMode,
) -> Result<CompiledScript<'js>> {
    let mut lines: Vec<String> = script.text.split('\n').map(String::from).collect();
    if lines[0].starts_with("#!") {
        lines[0].clear();
    }

    let mut returns_meta = false;
    loop {
        let exception = match compile_body(context, &script.name, &lines.join("\n")) {
            Ok(function) => return Ok(CompiledScript { function, returns_meta }),
            Err(exception) => exception,
        };

        // An error at the end of the input is reported on the line of `WRAPPER_SUFFIX`.
        let reported_line = exception.location.as_ref().map_or(1, |location| location.line_number);
        let line_number = reported_line.clamp(1, lines.len());
        let line_index = line_number - 1;
        let build_error = |message: String| {
            let location = SourceLocation { file_name: script.name.clone(), line_number };
            Error::new_usage(ScriptException { location: Some(location), message })
        };

        let Some(offset) = find_rejected_export(context, &exception, &lines, line_index) else {
            if get_first_word(&lines[line_index]) == "import" {
                return Err(build_error(ModuleSyntaxError::Import.to_string()));
            }
            return Err(build_error(exception.message));
        };

        let (code_before, export) = lines[line_index].split_at(offset);
        let declaration = strip_export(export).map_err(|error| build_error(error.to_string()))?;
        if meta_mode == MetaMode::Return
            && let Some(value) = find_meta_value(declaration)
        {
            lines[line_index] = format!("{code_before}{RETURN_META_PREFIX}{value}");
            returns_meta = true;
        } else {
            lines[line_index] = format!("{code_before};{declaration}");
        }
    }
}

fn compile_body<'js>(
    context: &Ctx<'js>,
    file_name: &str,
    body: &str,
) -> Result<Function<'js>, ScriptException> {
    evaluate_code(context, file_name, format!("{WRAPPER_PREFIX}{body}{WRAPPER_SUFFIX}"))
        .map_err(|error| ScriptException::from_error(context, error))
}

/// Returns the offset in `lines[line_index]` of the `export` keyword that caused `exception`, if one did.
fn find_rejected_export(
    context: &Ctx,
    exception: &ScriptException,
    lines: &[String],
    line_index: usize,
) -> Option<usize> {
    if !exception.message.contains(EXPORT_KEYWORD) {
        return None;
    }

    let line = &lines[line_index];
    let mut offsets = Vec::new();
    for (offset, _) in line.match_indices(EXPORT_KEYWORD) {
        if get_first_word(&line[offset..]) == EXPORT_KEYWORD {
            offsets.push(offset);
        }
    }
    let last_offset = offsets.pop()?;

    // A candidate is outside strings and comments if another reserved word at its offset is rejected too.
    for offset in offsets {
        let probe = format!("{}\n{}enum ", lines[..line_index].join("\n"), &line[..offset]);
        if compile_body(context, "", &probe).is_err_and(|error| error.message.contains("enum")) {
            return Some(offset);
        }
    }
    Some(last_offset)
}

/// Returns the code to keep of `export`, which is the rest of a line from an `export` keyword.
fn strip_export(export: &str) -> Result<&str, ModuleSyntaxError> {
    let declaration = &export[EXPORT_KEYWORD.len()..];

    // An export list declares nothing, and its `as` would not parse as a block, so it is removed too.
    if let Some(list) = declaration.trim_start().strip_prefix('{')
        && let Some((names, code_after)) = list.split_once('}')
    {
        if names.split([',', ' ']).any(|name| name == "default") {
            return Err(ModuleSyntaxError::DefaultExport);
        }
        return Ok(code_after);
    }

    if get_first_word(declaration) == "default" {
        return Err(ModuleSyntaxError::DefaultExport);
    }
    Ok(declaration)
}

/// Returns the code after the `=`, if `declaration` declares `meta`.
fn find_meta_value(declaration: &str) -> Option<&str> {
    let (target, value) = declaration.split_once('=')?;
    target.trim().ends_with(" meta").then_some(value)
}

fn get_first_word(code: &str) -> &str {
    let is_separator = |character: char| !character.is_alphanumeric() && character != '_';
    code.trim_start().split(is_separator).next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_script(text: &str) -> Script {
        Script::new("flow.js".into(), text.into()).unwrap()
    }

    #[test]
    fn export_inside_string_is_preserved_on_line_with_real_export() {
        let text = "const a = 'export a'; export const meta = { description: a + ', export b' }";
        let description = read_meta_description(&build_script(text)).unwrap();
        assert_eq!(description.as_deref(), Some("export a, export b"));
    }

    #[test]
    fn description_is_absent_and_script_is_not_executed_without_meta() {
        let script = build_script("export const other = 1\nreturn { description: 'result' }");
        assert_eq!(read_meta_description(&script).unwrap(), None);
    }

    #[test]
    fn syntax_error_keeps_line_number_after_shebang_and_export() {
        let script = build_script("#!/usr/bin/env sa-flow\nexport const meta = {}\nlet x = ;");
        let message = check_syntax(&script).unwrap_err().to_string();
        assert!(message.starts_with("flow.js:3: SyntaxError"), "{message}");
    }
}
