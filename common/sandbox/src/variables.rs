//! Recognizes the environment variables that contain credentials.

use std::ffi::OsStr;

use globset::{Glob, GlobSet, GlobSetBuilder};
use sa_os::environment::SA_ITEM;

use crate::policy::SandboxPolicy;

/// A name is that of a credential if one of its parts between punctuation is listed here.
const CREDENTIAL_WORDS: [&str; 15] = [
    "AUTH",
    "AUTHORIZATION",
    "COOKIE",
    "CREDENTIAL",
    "CREDENTIALS",
    "CREDS",
    "DSN",
    "HEADERS",
    "JWT",
    "KEY",
    "KEYS",
    "PASS",
    "PAT",
    "SECRETS",
    "WEBHOOK",
];
/// These also count at the end of a part, as in `PGPASSWORD`.
const CREDENTIAL_WORD_SUFFIXES: [&str; 8] =
    ["ACCESSKEY", "APIKEY", "PASSPHRASE", "PASSWD", "PASSWORD", "SECRET", "SSHPASS", "TOKEN"];
const CREDENTIAL_NAME_SUFFIXES: [&str; 2] = ["_PWD", "_CONNECTION_STRING"];
/// These variables contain the names of git's settings, and git fails if one is missing.
const GIT_SETTING_PREFIX: &str = "GIT_CONFIG_KEY_";

pub struct VariableFilter {
    allowed_names: GlobSet,
    secret_names: Vec<String>,
}

impl VariableFilter {
    pub fn from_policy(policy: &SandboxPolicy) -> Result<Self, globset::Error> {
        let mut builder = GlobSetBuilder::new();
        for pattern in &policy.allowed_variables {
            builder.add(Glob::new(pattern)?);
        }
        Ok(Self { allowed_names: builder.build()?, secret_names: policy.secret_variables.clone() })
    }

    /// Returns whether a glob of the policy matches `name`.
    pub fn is_allowed(&self, name: &OsStr) -> bool {
        self.allowed_names.is_match(name)
    }

    /// Returns whether sandboxed commands must not see the variable.
    pub fn is_removed(&self, name: &OsStr, value: &OsStr) -> bool {
        let is_credential =
            self.secret_names.iter().any(|secret_name| name == secret_name.as_str())
                || is_credential_name(&name.to_string_lossy())
                || has_url_password(&value.to_string_lossy());
        is_credential && name != SA_ITEM && !self.is_allowed(name)
    }
}

/// Returns whether `name` looks like that of a credential.
pub fn is_credential_name(name: &str) -> bool {
    if name.starts_with(GIT_SETTING_PREFIX) {
        return false;
    }
    let name = name.to_ascii_uppercase();
    let is_credential_word = |word: &str| {
        let word = word.trim_end_matches(|character: char| character.is_ascii_digit());
        CREDENTIAL_WORDS.contains(&word)
            || CREDENTIAL_WORD_SUFFIXES.iter().any(|suffix| word.ends_with(suffix))
    };
    CREDENTIAL_NAME_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || name.split(|character: char| !character.is_ascii_alphanumeric()).any(is_credential_word)
}

/// Returns whether `value` contains `://USER:PASSWORD@` or `?password=`.
fn has_url_password(value: &str) -> bool {
    value.split("://").skip(1).any(|url| {
        let authority = url.split(['/', ' ']).next().unwrap_or(url);
        authority.rsplit_once('@').is_some_and(|(user, _)| user.contains(':'))
            || url.split(['?', '&', ';']).skip(1).any(|query| query.starts_with("password="))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credential_names_are_distinguished_from_settings() {
        let credentials = "OPENAI_API_KEY GH_TOKEN PGPASSWORD AWS_ACCESS_KEY_ID SSH_AUTH_SOCK \
                           npm_config__authToken MYSQL_PWD API_KEY2 SECRET_KEY_BASE";
        for name in credentials.split_whitespace() {
            assert!(is_credential_name(name), "{name}");
        }
        let settings = "PATH PWD OLDPWD GIT_AUTHOR_NAME TOKENIZERS_PARALLELISM MAX_TOKENS \
                        GIT_CONFIG_KEY_0 KEYBOARD_LAYOUT SSH_ASKPASS_REQUIRE";
        for name in settings.split_whitespace() {
            assert!(!is_credential_name(name), "{name}");
        }
    }

    #[test]
    fn has_url_password_ignores_ports_and_user_names() {
        assert!(has_url_password("postgres://app:secret@db/app"));
        assert!(has_url_password("https://a.test/x redis://:secret@cache"));
        assert!(has_url_password("jdbc:postgresql://db/app?user=app&password=secret"));
        assert!(!has_url_password("ssh://git@host:22/repository"));
        assert!(!has_url_password("http://registry:8080/@scope/name"));
    }
}
