//! The HTTP headers that the config and the environment add to a provider's requests.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;

/// The punctuation that RFC 9110 allows in the name of a header.
const NAME_PUNCTUATION: &str = "!#$%&'*+-.^_`|~";
/// These also match the headers of gateways, such as `cf-aig-authorization` and `x-litellm-api-key`.
const CREDENTIAL_NAME_SUFFIXES: [&str; 2] = ["authorization", "api-key"];

/// Valid headers, by lowercase name.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, String>")]
pub struct ExtraHeaders(BTreeMap<String, String>);

/// Omits the rejected text, which may be a credential.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum InvalidHeader {
    #[error("the name of a header is empty or has an invalid character")]
    Name,
    #[error("the value of the header {name} has a control character or is not ASCII")]
    Value { name: String },
    #[error("each line must have the form `Name: value`")]
    Line,
}

impl ExtraHeaders {
    /// Returns the lowercase name and the value of each header.
    pub fn iter_headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Returns whether a header can replace the API key.
    pub fn has_credentials(&self) -> bool {
        self.iter_credentials().next().is_some()
    }

    /// Returns the value of each header that authenticates a request.
    pub fn iter_credentials(&self) -> impl Iterator<Item = &str> {
        let is_credential =
            |name: &str| CREDENTIAL_NAME_SUFFIXES.iter().any(|suffix| name.ends_with(suffix));
        self.iter_headers().filter_map(move |(name, value)| is_credential(name).then_some(value))
    }

    pub(crate) fn set_header(&mut self, name: &str, value: &str) -> Result<(), InvalidHeader> {
        let is_name_character = |character: char| {
            character.is_ascii_alphanumeric() || NAME_PUNCTUATION.contains(character)
        };
        if name.is_empty() || !name.chars().all(is_name_character) {
            return Err(InvalidHeader::Name);
        }
        if !value.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t')) {
            return Err(InvalidHeader::Value { name: name.to_owned() });
        }
        self.0.insert(name.to_ascii_lowercase(), value.to_owned());
        Ok(())
    }

    /// Sets the header on each `Name: value` line of `text`.
    pub(crate) fn set_header_lines(&mut self, text: &str) -> Result<(), InvalidHeader> {
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            let (name, value) = line.split_once(':').ok_or(InvalidHeader::Line)?;
            self.set_header(name.trim(), value.trim())?;
        }
        Ok(())
    }
}

impl TryFrom<BTreeMap<String, String>> for ExtraHeaders {
    type Error = InvalidHeader;

    fn try_from(table: BTreeMap<String, String>) -> Result<Self, InvalidHeader> {
        let mut headers = Self::default();
        for (name, value) in &table {
            headers.set_header(name, value)?;
        }
        Ok(headers)
    }
}

/// Omits the values, which may be credentials.
impl fmt::Debug for ExtraHeaders {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_list().entries(self.0.keys()).finish()
    }
}
