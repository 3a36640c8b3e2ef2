//! Selects the lines of a failed process's output that state its error.

const MAX_SUMMARY_LINES: usize = 5;
const MAX_SUMMARY_BYTES: usize = 600;
/// Node ends the report of an uncaught exception with this and its version.
const NODE_FOOTER_PREFIX: &str = "Node.js v";

/// Returns the exception if `output` ends with a stack trace, and otherwise the last lines of `output`.
pub fn summarize_output(output: &str) -> String {
    let output = output.trim();
    find_uncaught_exception(output).unwrap_or_else(|| get_last_lines(output).to_owned())
}

/// Returns the error line of the stack trace that ends `output`, with the version of Node if that follows.
pub fn find_uncaught_exception(output: &str) -> Option<String> {
    let mut lines = output.trim_end().lines().rev();
    let last_line = lines.next()?;
    let has_footer = last_line.starts_with(NODE_FOOTER_PREFIX);
    // Node 16 has no footer, and prints the properties of the error in braces after the last frame.
    let ends_with_properties = last_line == "}" && lines.clone().any(is_stack_frame);
    if !has_footer && !ends_with_properties && !is_stack_frame(last_line) {
        return None;
    }

    let error_line = lines.find(|line| is_error_line(line))?;
    let error_line = &error_line[..error_line.floor_char_boundary(MAX_SUMMARY_BYTES)];
    Some(if has_footer { format!("{error_line} ({last_line})") } else { error_line.to_owned() })
}

fn is_stack_frame(line: &str) -> bool {
    line.starts_with(char::is_whitespace) && line.trim_start().starts_with("at ")
}

/// Matches `SyntaxError: …` and `Error [ERR_REQUIRE_ESM]: …`.
fn is_error_line(line: &str) -> bool {
    let first_word = line.split([' ', ':']).next().unwrap_or_default();
    first_word.ends_with("Error") || first_word.ends_with("Exception")
}

fn get_last_lines(output: &str) -> &str {
    let line_limit_offset = output
        .rmatch_indices('\n')
        .nth(MAX_SUMMARY_LINES - 1)
        .map_or(0, |(newline, _)| newline + 1);
    let byte_limit_offset =
        output.ceil_char_boundary(output.len().saturating_sub(MAX_SUMMARY_BYTES));
    &output[line_limit_offset.max(byte_limit_offset)..]
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRACE: &str =
        "cli.js:1\nthrow new Error()\n^\n\nError [ERR_X]: no module\n- cli.js\n    at load (a:1:1)";

    #[test]
    fn summary_of_stack_trace_is_its_error_line() {
        assert_eq!(summarize_output(TRACE), "Error [ERR_X]: no module");
        let with_properties = format!("{TRACE} {{\n  code: 'ERR_X'\n}}\n");
        assert_eq!(summarize_output(&with_properties), "Error [ERR_X]: no module");
        assert_eq!(
            summarize_output(&format!("{with_properties}\nNode.js v18.0.0\n")),
            "Error [ERR_X]: no module (Node.js v18.0.0)"
        );
    }

    #[test]
    fn summary_ignores_stack_trace_that_other_output_follows() {
        assert_eq!(summarize_output(&format!("{TRACE}\n1\n2\n3\n4\n5\n")), "1\n2\n3\n4\n5");
    }
}
