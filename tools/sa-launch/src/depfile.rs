//! Writes the make rule of `--depfile`, in the syntax that both make and ninja parse.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use sa_os::fs::replace_file;
use sa_store::{Depfile, OutputFile, Run};

/// The ASCII punctuation that needs no escape. Other characters, such as `;` and `=`, have no escape that works
/// in every position, and would let a file name define a recipe or a variable.
const LITERAL_PUNCTUATION: &str = "+,/_.~(){}%@[]!-'\"&";

/// Returns the name of the absolute `path` in the rule, or `None` if make cannot parse it.
pub fn format_prerequisite(depfile: &Depfile, path: &Path) -> Option<String> {
    let relative_path = path.strip_prefix(&depfile.directory).unwrap_or(path);
    // make would expand `~`, and treat a name such as `.IGNORE` as a directive.
    let is_special = matches!(
        relative_path.as_os_str().as_encoded_bytes(),
        [b'~', ..] | [b'.', b'A'..=b'Z', ..]
    );
    escape_name(if is_special { path } else { relative_path })
}

pub fn format_omission_warning(path: &Path) -> String {
    format!("--depfile omits {}, because make cannot parse that name", path.display())
}

/// Returns `None` if make cannot parse `path` as a target. With `%`, the rule would be a pattern rule.
pub fn escape_target(path: &Path) -> Option<String> {
    escape_name(path).filter(|name| !name.contains('%'))
}

/// Returns `None` if make cannot parse `path` as the name of a file.
fn escape_name(path: &Path) -> Option<String> {
    let name = path.to_str()?;
    // These would end an archive member and a group of targets.
    if name.ends_with([')', '&']) {
        return None;
    }

    let mut escaped_name = String::new();
    for character in name.chars() {
        match character {
            ' ' | '#' | ':' => escaped_name.push('\\'),
            '$' => escaped_name.push('$'),
            _ if character.is_ascii_punctuation() && !LITERAL_PUNCTUATION.contains(character) => {
                return None;
            }
            _ if character.is_control() => return None,
            _ => {}
        }
        escaped_name.push(character);
    }
    Some(escaped_name)
}

/// Writes the rule for `output`, with the files that the agent of `run` has read.
pub fn write_depfile(run: &Run, output: &OutputFile, depfile: &Depfile) -> io::Result<()> {
    let read_paths = run.get_reads().read_paths().map_err(io::Error::other)?;
    let mut paths = depfile.input_paths.clone();
    paths.extend(read_paths.iter().map(|path| depfile.root.join(path)));
    // An agent may read its previous answer, on which the target cannot depend.
    paths.retain(|path| {
        let canonical_path = path.canonicalize().unwrap_or_default();
        !output.iter_paths().any(|output_path| *output_path == canonical_path)
    });

    let target = escape_target(&depfile.target).ok_or(io::ErrorKind::InvalidFilename)?;
    let prerequisites =
        paths.iter().filter_map(|path| format_prerequisite(depfile, path)).collect();
    fs::create_dir_all(depfile.path.parent().unwrap_or(&depfile.path))?;
    replace_file(&depfile.path, format_rule(&target, &prerequisites).as_bytes(), None)
}

/// Each prerequisite also gets an empty rule, so that deleting it rebuilds the target instead of failing.
fn format_rule(target: &str, prerequisites: &BTreeSet<String>) -> String {
    let mut rule = format!("{target}:");
    for prerequisite in prerequisites {
        rule += &format!(" \\\n {prerequisite}");
    }
    rule.push('\n');
    for prerequisite in prerequisites {
        rule += &format!("{prerequisite}:\n");
    }
    rule
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn name_is_escaped_or_rejected_if_it_has_make_syntax() {
        for (name, expected) in [
            ("app/(é)/[id].tsx", Some("app/(é)/[id].tsx")),
            ("a b#c:$(d).md", Some(r"a\ b\#c\:$$(d).md")),
            ("a;b", None),
            ("SHELL=a", None),
            ("a\nb", None),
            (r"a\", None),
            ("lib(member)", None),
        ] {
            assert_eq!(escape_name(Path::new(name)).as_deref(), expected);
        }
    }
}
