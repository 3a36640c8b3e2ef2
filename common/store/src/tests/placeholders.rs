//! Substitution of dependency answers into a task or an argument.

use crate::request::{PlaceholderOffset, Request};
use crate::tests::fixture::build_full_request;

#[test]
fn substitute_placeholders_selects_argument_and_clamps_offsets() {
    let placeholders = [(None, 1), (Some(0), 2), (None, 99)]
        .map(|(argument_index, offset)| PlaceholderOffset { argument_index, offset });
    let request = Request { placeholders: placeholders.into(), ..build_full_request() };
    assert_eq!(request.substitute_placeholders(None, b"abc", b"-"), b"a-bc-");
    assert_eq!(request.substitute_placeholders(Some(0), b"abc", b"-"), b"ab-c");
}
