//! Finds the `::name argument` directives in a message.

#[derive(Debug, PartialEq)]
pub struct Directive<'a> {
    pub name: &'a str,
    pub argument: &'a str,
}

pub struct MessageParts<'a> {
    /// The message without its directives.
    pub plain_text: String,
    pub directives: Vec<Directive<'a>>,
}

/// Whether `::name` between quotes starts a directive.
#[derive(Clone, Copy, PartialEq)]
enum QuoteHandling {
    SearchQuotedText,
    SkipQuotedText,
}

pub fn split_message(message: &str) -> MessageParts<'_> {
    let mut plain_text = String::new();
    let mut directives = Vec::new();

    for line in message.split_inclusive('\n') {
        let first_offset = find_next_directive(line, QuoteHandling::SearchQuotedText);
        plain_text += &line[..first_offset];

        let mut remainder = &line[first_offset..];
        while let Some(text) = remainder.strip_prefix("::") {
            let (name, text) = text.split_at(get_name_length(text));
            let quote_handling = match name {
                "sh" | "tool" => QuoteHandling::SkipQuotedText,
                _ => QuoteHandling::SearchQuotedText,
            };
            let next_offset = find_next_directive(text, quote_handling);
            directives.push(Directive { name, argument: text[..next_offset].trim_ascii() });
            remainder = &text[next_offset..];
        }
    }

    if !directives.is_empty() {
        plain_text = plain_text.trim().to_owned();
    }
    MessageParts { plain_text, directives }
}

fn get_name_length(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_lowercase).count()
}

/// Returns the byte offset of the next directive in `line`, or the length of `line`.
fn find_next_directive(line: &str, quote_handling: QuoteHandling) -> usize {
    let mut open_quote = None;
    let mut previous_byte = b' ';
    for (offset, byte) in line.bytes().enumerate() {
        let is_quote = matches!(byte, b'"' | b'\'') && previous_byte != b'\\';
        if is_quote && quote_handling == QuoteHandling::SkipQuotedText {
            if open_quote.is_none() {
                open_quote = Some(byte);
            } else if open_quote == Some(byte) {
                open_quote = None;
            }
        } else if open_quote.is_none()
            && previous_byte == b' '
            && starts_with_directive(&line[offset..])
        {
            return offset;
        }
        previous_byte = byte;
    }
    line.len()
}

fn starts_with_directive(text: &str) -> bool {
    let Some(text) = text.strip_prefix("::") else { return false };
    let name_length = get_name_length(text);
    name_length > 0 && text.as_bytes().get(name_length).is_none_or(u8::is_ascii_whitespace)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn split_message_ignores_double_colon_that_is_not_a_separate_word() {
        let parts = split_message("é std::mem ::x1 ::say hi");
        assert_eq!(parts.plain_text, "é std::mem ::x1");
        assert_eq!(parts.directives, [Directive { name: "say", argument: "hi" }]);
    }

    #[test]
    fn split_message_keeps_quoted_directive_in_shell_argument() {
        let parts = split_message("::sh echo 'a ::say b' ::result");
        let expected = [
            Directive { name: "sh", argument: "echo 'a ::say b'" },
            Directive { name: "result", argument: "" },
        ];
        assert_eq!(parts.directives, expected);
    }
}
