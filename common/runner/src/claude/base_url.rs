//! Finds the server that Claude Code sends its requests to.

use std::collections::HashMap;

use sa_config::directories::get_claude_directory;
use sa_os::environment::{self, ANTHROPIC_BASE_URL, CLAUDE_CLOUD_PLATFORMS};
use serde::Deserialize;
use serde_json::Value;

use crate::base_url::{BaseUrl, read_json_settings};

#[derive(Default, Deserialize)]
#[serde(default)]
struct UserSettings {
    /// Overrides the inherited variables.
    env: HashMap<String, Value>,
}

pub fn find_base_url() -> BaseUrl {
    let settings: UserSettings = read_json_settings(&get_claude_directory().join("settings.json"));
    let get_variable = |name: &str| match settings.env.get(name) {
        Some(Value::String(text)) => Some(text.clone()).filter(|text| !text.is_empty()),
        Some(value) => Some(value.to_string()),
        None => environment::get_text(name),
    };

    for platform in CLAUDE_CLOUD_PLATFORMS {
        let switch = get_variable(&format!("CLAUDE_CODE_USE_{platform}"));
        if switch.is_some_and(|value| value != "0" && value != "false") {
            let url = get_variable(&format!("ANTHROPIC_{platform}_BASE_URL"));
            return BaseUrl::from_setting(url.or_else(|| Some(platform.to_owned())));
        }
    }
    BaseUrl::from_setting(get_variable(ANTHROPIC_BASE_URL))
}
