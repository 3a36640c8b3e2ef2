//! The stored form of the records that `sa-agents trust` writes.

use std::fs;

use sa_tests::*;
use sha2::{Digest, Sha256};

fn compute_sha256_hex(text: &str) -> String {
    Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}

#[test]
fn trust_record_is_named_by_path_hash_and_holds_content_hash() {
    let env = TestEnvironment::new();
    let files = [
        (".sa/agents/shell.md", "---\ntools: bash\n---\nWork.\n"),
        (".sa/workflows/one.js", "return 1\n"),
    ];
    for (path, content) in files {
        // The byte-order mark is not hashed.
        env.write_file(path, format!("\u{feff}{content}"));
    }

    env.run_command("sa-agents", ["trust"]).assert_success();

    let trust_directory = env.resolve_path("~/.local/share/sa/trusted");
    assert_eq!(fs::read_dir(&trust_directory).unwrap().count(), files.len());
    for (path, content) in files {
        let absolute_path = env.resolve_path(path).display().to_string();
        let record = env.read_file(trust_directory.join(compute_sha256_hex(&absolute_path)));
        assert_eq!(record, format!("{}  {absolute_path}\n", compute_sha256_hex(content)));
    }
}
