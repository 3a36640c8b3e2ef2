//! Generates the ids of tool calls, and converts those of another provider.

use std::borrow::Cow;
use std::iter;

use sa_model::CallIdFormat;
use sa_store::Digest;

/// Mistral accepts only ids of this length.
const SHORT_ID_LENGTH: usize = 9;
const MAX_ID_BYTES: usize = 40;

pub fn generate_call_id() -> String {
    iter::repeat_with(fastrand::alphanumeric).take(SHORT_ID_LENGTH).collect()
}

/// Returns `id` if it has `format`, or else its digest. A prefix would be equal for the calls of one reply.
pub fn convert_call_id(id: &str, format: CallIdFormat) -> Cow<'_, str> {
    let is_valid = match format {
        CallIdFormat::AtMostFortyBytes => id.len() <= MAX_ID_BYTES,
        CallIdFormat::NineAlphanumerics => {
            id.len() == SHORT_ID_LENGTH && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
        }
    };
    if is_valid {
        return Cow::Borrowed(id);
    }
    Cow::Owned(Digest::from_parts(&[id.as_bytes()]).as_str()[..SHORT_ID_LENGTH].to_owned())
}
