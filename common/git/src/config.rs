//! Converts the configuration that applies in the user's checkout to a file for a private git directory.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::command::{GitContext, quote_bytes, split_fields};
use crate::error::Result;
use crate::id::CommitId;

const SHA256_HEX_LENGTH: usize = 64;

/// The prefixes of the keys that describe the user's git directory, or whose effect is in the list already.
const OMITTED_KEY_PREFIXES: [&[u8]; 6] = [
    b"core.bare",
    b"core.repositoryformatversion",
    b"core.worktree",
    b"extensions.",
    b"include.",
    b"includeif.",
];

/// These come last, so that they override the user's settings.
const REQUIRED_SETTINGS: &str = "\
[core]
\tlogAllRefUpdates = true
\tsplitIndex = false
";

/// Returns the minimal configuration of a git directory that contains `commit`.
pub(crate) fn format_header(commit: &CommitId) -> String {
    if commit.as_str().len() == SHA256_HEX_LENGTH {
        return "[core]\n\trepositoryFormatVersion = 1\n[extensions]\n\tobjectFormat = sha256\n"
            .into();
    }
    "[core]\n\trepositoryFormatVersion = 0\n".into()
}

/// Returns the settings that apply in `context`, and would not apply in another git directory.
pub(crate) fn read_settings(context: &GitContext, repository_path: &Path) -> Result<Vec<u8>> {
    let list = context.run_command("config", &["--list", "--show-scope", "-z"])?;
    Ok(format_settings(&list, repository_path))
}

/// `list` has pairs of fields: the scope, and the key followed by a newline and the value, if there is one.
fn format_settings(list: &[u8], repository_path: &Path) -> Vec<u8> {
    let mut settings = Vec::new();
    let mut lfs_storage = repository_path.join("lfs");
    let mut is_after_condition = false;

    let mut fields = split_fields(list);
    while let Some(scope) = fields.next()
        && let Some(entry) = fields.next()
    {
        let mut parts = entry.splitn(2, |&byte| byte == b'\n');
        let key = parts.next().unwrap_or_default();
        let value = parts.next();

        // A condition such as `gitdir:~/work/` is false for a git directory in the store. The global settings
        // after it are copied too, to keep their precedence.
        is_after_condition |= key.starts_with(b"includeif.");
        let is_copied = match scope {
            b"local" | b"worktree" => true,
            b"command" => false,
            _ => is_after_condition,
        };
        if key == b"lfs.storage" {
            lfs_storage = repository_path.join(OsStr::from_bytes(value.unwrap_or_default()));
        } else if is_copied && !OMITTED_KEY_PREFIXES.iter().any(|prefix| key.starts_with(prefix)) {
            append_setting(&mut settings, key, value);
        }
    }

    // Shared, so that no LFS object is downloaded again, and so that the run's ref finds its new ones.
    append_setting(&mut settings, b"lfs.storage", Some(lfs_storage.as_os_str().as_bytes()));
    settings.extend(REQUIRED_SETTINGS.as_bytes());
    settings
}

/// `key` is `SECTION.NAME` or `SECTION.SUBSECTION.NAME`. Only the subsection can contain dots.
fn append_setting(settings: &mut Vec<u8>, key: &[u8], value: Option<&[u8]>) {
    let Some(first_dot) = key.iter().position(|&byte| byte == b'.') else { return };
    let last_dot = key.iter().rposition(|&byte| byte == b'.').unwrap_or(first_dot);

    settings.push(b'[');
    settings.extend(&key[..first_dot]);
    if first_dot < last_dot {
        settings.push(b' ');
        settings.extend(quote_bytes(&key[first_dot + 1..last_dot]));
    }
    settings.extend(b"]\n\t");
    settings.extend(&key[last_dot + 1..]);
    if let Some(value) = value {
        settings.extend(b" = ");
        settings.extend(quote_bytes(value));
    }
    settings.push(b'\n');
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_list(list: &str) -> String {
        String::from_utf8(format_settings(list.as_bytes(), Path::new("/project/.git"))).unwrap()
    }

    #[test]
    fn settings_quote_subsections_and_values() {
        let settings =
            format_list("local\0url.a.b\"c.insteadof\nx\\y\nz\0worktree\0core.sparsecheckout\0");
        let expected =
            "[url \"a.b\\\"c\"]\n\tinsteadof = \"x\\\\y\\nz\"\n[core]\n\tsparsecheckout\n";
        assert!(settings.starts_with(expected), "{settings}");
    }

    #[test]
    fn global_settings_are_copied_only_after_conditional_include() {
        let settings = format_list(
            "global\0user.name\nfirst\0global\0includeif.gitdir:~/work/.path\nwork\0\
             global\0user.email\nsecond\0local\0core.bare\ntrue\0command\0gc.auto\n0\0",
        );
        assert!(settings.starts_with("[user]\n\temail = \"second\"\n[lfs]\n"), "{settings}");
    }

    #[test]
    fn relative_lfs_storage_is_resolved_against_repository() {
        assert!(format_list("global\0lfs.storage\nlarge\0").contains("\"/project/.git/large\""));
    }
}
