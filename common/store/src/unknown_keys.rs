//! JSON keys that a newer sa wrote and that this version's types do not define.
//!
//! They are collected with `serde_ignored` instead of `#[serde(flatten)]`, so that they are found
//! at any depth and the plain deserializer, which parses the index, has no overhead.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_ignored::Path;
use serde_json::Value;

use crate::jsonl::writer::encode_line;

/// The unknown keys of one JSON document and their values, to be written back with it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct UnknownKeys(Vec<UnknownKey>);

#[derive(Clone, Debug, PartialEq)]
struct UnknownKey {
    /// The keys of the enclosing objects, outermost first.
    parent_keys: Vec<String>,
    key: String,
    value: Value,
}

impl UnknownKeys {
    /// Parses `json` and returns the keys that `T` ignores along with the value. Keys inside array
    /// elements are not kept, because an element's index can change before the rewrite.
    pub(crate) fn parse_document<T: DeserializeOwned>(
        json: &[u8],
    ) -> serde_json::Result<(T, Self)> {
        let (value, ignored_paths) = parse_with_ignored_paths(json)?;
        if ignored_paths.is_empty() {
            return Ok((value, Self::default()));
        }

        let mut document: Value = serde_json::from_slice(json)?;
        let mut unknown_keys = Vec::new();
        for mut parent_keys in ignored_paths {
            if let Some(key) = parent_keys.pop()
                && let Some(parent) = find_object(&mut document, &parent_keys)
                && let Some(value) = parent.remove(&key)
            {
                unknown_keys.push(UnknownKey { parent_keys, key, value });
            }
        }
        Ok((value, Self(unknown_keys)))
    }

    /// Encodes `value` as a JSONL line, with each unknown key whose enclosing object still exists.
    pub(crate) fn encode_document(&self, value: &impl Serialize) -> Vec<u8> {
        if self.0.is_empty() {
            return encode_line(value);
        }

        let mut document =
            serde_json::to_value(value).expect("stored values have string keys and UTF-8 paths");
        for unknown_key in &self.0 {
            if let Some(parent) = find_object(&mut document, &unknown_key.parent_keys) {
                parent.insert(unknown_key.key.clone(), unknown_key.value.clone());
            }
        }
        encode_line(&document)
    }

    /// Discards the unknown keys inside the top-level objects that `top_level_keys` names.
    pub(crate) fn discard_nested(&mut self, top_level_keys: &[&str]) {
        self.0.retain(|unknown_key| {
            unknown_key
                .parent_keys
                .first()
                .is_none_or(|key| !top_level_keys.contains(&key.as_str()))
        });
    }
}

/// Parses `json` and returns the path of each key that `T` ignores along with the value.
pub(crate) fn parse_with_ignored_paths<T: DeserializeOwned>(
    json: &[u8],
) -> serde_json::Result<(T, Vec<Vec<String>>)> {
    let mut deserializer = serde_json::Deserializer::from_slice(json);
    let mut ignored_paths = Vec::new();
    let value = serde_ignored::deserialize(&mut deserializer, |path| {
        ignored_paths.push(collect_segments(&path));
    })?;
    deserializer.end()?;
    Ok((value, ignored_paths))
}

/// Returns the object keys and array indices in `path`. `serde_ignored` omits enum variant names.
fn collect_segments(path: &Path) -> Vec<String> {
    let (parent, segment) = match path {
        Path::Root => return Vec::new(),
        Path::Map { parent, key } => (parent, Some(key.clone())),
        Path::Seq { parent, index } => (parent, Some(index.to_string())),
        Path::Some { parent }
        | Path::NewtypeStruct { parent }
        | Path::NewtypeVariant { parent } => (parent, None),
    };
    let mut segments = collect_segments(parent);
    segments.extend(segment);
    segments
}

fn find_object<'a>(
    document: &'a mut Value,
    keys: &[String],
) -> Option<&'a mut serde_json::Map<String, Value>> {
    let mut object = document.as_object_mut()?;
    for key in keys {
        object = object.get_mut(key)?.as_object_mut()?;
    }
    Some(object)
}
