//! Property tests of the parser, on randomly generated and mutated agent files.

use std::path::Path;

use fastrand::Rng;

use super::definition::AgentDefinition;
use super::error::DefinitionError;
use super::parser::parse_agent_text;

const DESCRIPTION_FRAGMENTS: &[&str] =
    &["word", " ", ": ", " #", "'", "\"", "[", "*", "é", "{", "\n  more", "\nuser: asks"];
const MUTATION_FRAGMENTS: &[&str] =
    &["\n", " ", "\t", "\"", "'", "[", "]", ":", "-", "&a", "*a", "\u{feff}", "語", "\r"];
const READ_AND_GREP_LISTS: &[&str] =
    &["read, grep", "[read, grep]", "\n  - read\n  - grep", "\"read, grep\" # no more"];

fn generate_text(random: &mut Rng, fragments: &[&str]) -> String {
    (0..random.u8(..6)).map(|_| *random.choice(fragments).unwrap()).collect()
}

/// Generates a file that grants `read` and `grep`, with a random field order and description.
fn generate_read_only_file(random: &mut Rng) -> String {
    let mut fields = [
        "name: some".to_owned(),
        format!("description: Does {}.", generate_text(random, DESCRIPTION_FRAGMENTS)),
        format!("tools: {}", random.choice(READ_AND_GREP_LISTS).unwrap()),
        "color: blue".to_owned(),
    ];
    random.shuffle(&mut fields);

    let text = format!("---\n{}\n---\nBody\n---\ntools: bash\n", fields.join("\n"));
    text.replace('\n', random.choice(["\n", "\r\n"]).unwrap())
}

fn parse_text(text: &str) -> Result<AgentDefinition, DefinitionError> {
    parse_agent_text(text, None, Path::new("/"))
}

#[test]
fn description_never_changes_other_fields() {
    let mut random = Rng::with_seed(8);
    for _ in 0..3000 {
        let text = generate_read_only_file(&mut random);
        let agent = parse_text(&text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        assert_eq!(agent.name, "some", "{text}");
        assert_eq!(agent.tools.unwrap(), ["read", "grep"], "{text}");
        assert!(agent.description.starts_with("Does"), "{text}");
        assert!(agent.prompt.starts_with("Body"), "{text}");
    }
}

#[test]
fn mutated_file_is_rejected_or_keeps_its_restriction() {
    let mut random = Rng::with_seed(9);
    let mut rejected_count = 0;
    for _ in 0..10_000 {
        let mut text = generate_read_only_file(&mut random);
        // The opening `---` is kept, because a file without it is a prompt without frontmatter.
        let offset = text.floor_char_boundary(random.usize("---".len()..text.len()));
        text.insert_str(offset, &generate_text(&mut random, MUTATION_FRAGMENTS));

        let Ok(agent) = parse_text(&text) else {
            rejected_count += 1;
            continue;
        };
        if let Some((frontmatter, _)) = text.split_once("Body")
            && frontmatter.contains("\ntools: ")
        {
            let excludes_bash = agent.tools.is_some_and(|tools| !tools.contains(&"bash".into()));
            assert!(excludes_bash, "{text:?}");
        }
    }
    assert!((100..9000).contains(&rejected_count), "{rejected_count}");
}
