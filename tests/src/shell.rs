//! Quoting for POSIX shells.

/// Quotes `argument` so that a shell parses it as one literal word.
pub fn quote_for_shell(argument: &str) -> String {
    format!("'{}'", argument.replace('\'', r"'\''"))
}
