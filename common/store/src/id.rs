//! Identifiers, which are the only variable text in the store's paths.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest as _, Sha256};

use crate::from_str::deserialize_from_str;

/// Crockford's base 32, which omits letters that are easily misread.
const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
const DIGIT_COUNT: usize = 10;
const LETTER_COUNT: usize = ALPHABET.len() - DIGIT_COUNT;
const BITS_PER_CHARACTER: usize = 5;

/// A string has the wrong length or characters for an id.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("invalid id: expected {expected_length} lowercase letters and digits")]
pub struct ParseIdError {
    expected_length: usize,
}

/// Encodes `bits` in base 32. The first character is a letter, so that no id parses as a number.
fn encode_bits<const LENGTH: usize>(bits: u128) -> [u8; LENGTH] {
    let get_bits_at = |index: usize| (bits >> (BITS_PER_CHARACTER * index)) as usize;
    let mut characters = std::array::from_fn(|index| ALPHABET[get_bits_at(index) % ALPHABET.len()]);
    characters[0] = ALPHABET[DIGIT_COUNT + get_bits_at(LENGTH) % LETTER_COUNT];
    characters
}

fn parse_characters<const LENGTH: usize>(text: &str) -> Result<[u8; LENGTH], ParseIdError> {
    let error = ParseIdError { expected_length: LENGTH };
    if !text.bytes().all(|byte| byte.is_ascii_digit() || byte.is_ascii_lowercase()) {
        return Err(error);
    }
    text.as_bytes().try_into().or(Err(error))
}

/// Reads from the kernel on every call, because a userspace generator's state is copied by fork.
fn generate_random_bits() -> u128 {
    let mut bytes = [0; 16];
    sa_os::random::fill_random(&mut bytes).expect("the operating system provides random bytes");
    u128::from_le_bytes(bytes)
}

/// Defines a fixed-length ASCII id that is `Copy` and serializes as a string.
macro_rules! define_id {
    ($(#[$doc:meta])* $name:ident, $length:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name([u8; $length]);

        impl $name {
            pub fn as_str(&self) -> &str {
                str::from_utf8(&self.0).expect("an id is ASCII")
            }
        }

        impl FromStr for $name {
            type Err = ParseIdError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                parse_characters(text).map(Self)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.pad(self.as_str())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.pad(self.as_str())
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.as_str())
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserialize_from_str(deserializer)
            }
        }
    };
}

macro_rules! define_random_id {
    ($(#[$doc:meta])* $name:ident) => {
        define_id!($(#[$doc])* $name, 10);

        impl $name {
            pub fn generate_random() -> Self {
                Self(encode_bits(generate_random_bits()))
            }
        }
    };
}

define_random_id!(
    /// Identifies a run. It has 49 random bits, so collisions within a store are negligible.
    RunId
);
define_random_id!(
    /// Identifies a group of queued runs that one dispatcher starts in order.
    BatchId
);
define_random_id!(
    /// Identifies the runs that one call of sa-launch started or reused.
    LaunchId
);
define_random_id!(
    /// Identifies a message or a question in an inbox.
    MessageId
);
define_random_id!(
    /// Identifies a file in `claims/`.
    LeaseId
);
define_random_id!(
    /// Identifies a directory in `trees/`.
    TreeId
);
define_id!(
    /// A hash that replaces user text, or a whole request, in a file name.
    Digest,
    24
);
define_id!(
    /// Identifies a pool: the digest of its name and of its parent run.
    PoolId,
    24
);
define_id!(
    /// Identifies the limits that requests share: the digest of a server, its credentials and a model.
    AccountId,
    24
);

impl AccountId {
    pub fn from_parts(parts: &[&[u8]]) -> Self {
        Self(Digest::from_parts(parts).0)
    }
}

impl Digest {
    /// Hashes `parts`, each prefixed with its length so that their boundaries affect the result.
    pub fn from_parts(parts: &[&[u8]]) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update((part.len() as u64).to_le_bytes());
            hasher.update(part);
        }

        let prefix = *hasher.finalize().first_chunk().expect("SHA-256 has 32 bytes");
        Self(encode_bits(u128::from_le_bytes(prefix)))
    }
}

impl PoolId {
    pub const DEFAULT_NAME: &str = "default";

    /// Returns the id of the default pool of the children of `parent_id`.
    pub fn from_default_name(parent_id: Option<RunId>) -> Self {
        // A listing would otherwise compute this digest for most of its runs.
        static TOP_LEVEL_ID: LazyLock<PoolId> =
            LazyLock::new(|| PoolId::from_name(None, PoolId::DEFAULT_NAME));
        match parent_id {
            Some(_) => Self::from_name(parent_id, Self::DEFAULT_NAME),
            None => *TOP_LEVEL_ID,
        }
    }

    /// Pools are scoped by `parent_id`, so that a run never competes with its ancestors for a slot.
    pub fn from_name(parent_id: Option<RunId>, name: &str) -> Self {
        let scope = parent_id.as_ref().map_or("", RunId::as_str);
        Self(Digest::from_parts(&[scope.as_bytes(), name.as_bytes()]).0)
    }
}

/// Identifies one attempt of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AttemptId {
    #[serde(rename = "run")]
    pub run_id: RunId,
    /// Counted from 1.
    pub attempt: u32,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generated_id_round_trips_and_starts_with_letter() {
        for _ in 0..5000 {
            let run_id = RunId::generate_random();
            assert_eq!(run_id.as_str().parse(), Ok(run_id));
            assert!(run_id.as_str().starts_with(char::is_alphabetic), "{run_id}");
        }
    }

    #[test]
    fn from_str_rejects_invalid_character_at_any_index() {
        for invalid in ["", "/", ".", "A", " ", "\0", "\n", "é"] {
            for index in 0..10 {
                let mut text = String::from("abcdefghjk");
                text.replace_range(index..(index + invalid.len().max(1)).min(10), invalid);
                assert!(text.parse::<RunId>().is_err(), "{text:?}");
            }
        }
    }
}
