//! An independent implementation of the store's 24-character digest.

use sha2::{Digest, Sha256};

/// Crockford's base 32 alphabet.
const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
const DIGIT_COUNT: usize = 10;
const DIGEST_LENGTH: usize = 24;

/// Hashes the length-prefixed `parts` with SHA-256 and encodes the first 128 bits, starting with a letter.
pub fn compute_digest(parts: &[&str]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    let bits = u128::from_le_bytes(*hasher.finalize().first_chunk().unwrap());

    let letter_index = (bits >> (5 * DIGEST_LENGTH)) as usize % (ALPHABET.len() - DIGIT_COUNT);
    let mut digest = String::from(char::from(ALPHABET[DIGIT_COUNT + letter_index]));
    for index in 1..DIGEST_LENGTH {
        digest.push(char::from(ALPHABET[(bits >> (5 * index)) as usize % ALPHABET.len()]));
    }
    digest
}
