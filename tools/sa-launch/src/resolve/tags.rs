//! Validates a run's name and collects its tags.

use sa_cli::terminal::truncate_line;
use sa_config::Config;
use sa_os::environment;

use crate::resolve::error::ResolveError;

const MAX_LABEL_BYTES: usize = 4096;
const MAX_QUOTED_CHARS: usize = 20;

pub fn validate_name(name: &str) -> Result<(), ResolveError> {
    if name == "-" {
        return Err(ResolveError::NameIsDash);
    }
    validate_label(name)
}

/// Returns the tags that every new run gets: those in `SA_TAGS`, or else those in the config.
pub fn read_default_tags(config: &Config) -> Vec<String> {
    let Some(list) = environment::get_text(environment::SA_TAGS) else {
        return config.tags.clone();
    };
    list.split(',').map(str::trim).filter(|tag| !tag.is_empty()).map(String::from).collect()
}

/// Appends each of `new_tags` that is not in `tags` yet.
pub fn add_tags(tags: &mut Vec<String>, new_tags: &[String]) -> Result<(), ResolveError> {
    for tag in new_tags {
        validate_label(tag)?;
        if !tags.contains(tag) {
            tags.push(tag.clone());
        }
    }
    Ok(())
}

fn validate_label(label: &str) -> Result<(), ResolveError> {
    if label.trim().is_empty() || label.len() > MAX_LABEL_BYTES {
        let label = truncate_line(label, MAX_QUOTED_CHARS);
        return Err(ResolveError::InvalidLabel { label, max_bytes: MAX_LABEL_BYTES });
    }
    Ok(())
}
