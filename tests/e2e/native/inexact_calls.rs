//! A tool call with a convertible argument type succeeds, and one that narrowly misses gets a suggestion.

use super::*;

#[test]
fn arguments_are_converted_to_declared_types() {
    let env = TestEnvironment::with_native_runner();
    let mut agent = NativeAgent::start_with_flags(&env, &ALL_TOOLS);
    let edit = json!({"oldText": "1", "newText": "[2]"});
    for edits in [edit.clone(), edit.to_string().into(), json!([edit]).to_string().into()] {
        env.write_file("notes", "a\n1\n");
        agent.call_tool("edit", json!({"path": "notes", "edits": edits})).unwrap();
        assert_eq!(env.read_file("notes"), "a\n[2]\n", "{edits}");
    }

    for (tool, arguments, expected) in [
        ("read", json!({"path": "notes", "offset": "2", "limit": 30.0}), "2\t[2]\n"),
        ("grep", json!({"pattern": "[2]", "literal": "true"}), "notes:2:[2]\n"),
        ("bash", json!({"command": "true", "timeout": "30"}), "(no output)"),
    ] {
        assert_eq!(agent.call_tool(tool, arguments).unwrap(), expected);
    }
    let error = agent.call_tool("read", json!({"path": "notes", "offset": 1.5})).unwrap_err();
    assert_contains(&error, "invalid arguments");
}

#[test]
fn missing_file_error_lists_similar_files() {
    let env = TestEnvironment::with_native_runner();
    env.write_file(".gitignore", "build/\n");
    for path in ["README.md", "src/config/parser.rs", "tests/parser.rs", "build/output.log"] {
        env.write_file(path, "text");
    }
    let mut agent = NativeAgent::start_with_flags(&env, &ALL_TOOLS);

    for (path, expected_paths) in [
        ("readme.md", "README.md"),
        ("README", "README.md"),
        ("src/confg/praser.rs", "src/config/parser.rs, tests/parser.rs"),
        ("test/parser.rs", "tests/parser.rs, src/config/parser.rs"),
        ("build/outptu.log", "build/output.log"),
    ] {
        let read_result = agent.call_tool("read", json!({"path": path}));
        let edit_result =
            agent.call_tool("edit", json!({"path": path, "oldText": "t", "newText": ""}));
        for error in [read_result.unwrap_err(), edit_result.unwrap_err()] {
            assert!(error.ends_with(&format!("; similar files: {expected_paths}")), "{error}");
        }
    }
    let error = agent.call_tool("read", json!({"path": "unrelated.txt"})).unwrap_err();
    assert!(!error.contains("similar"), "{error}");
}

#[test]
fn unmatched_edit_shows_similar_lines_and_changes_nothing() {
    let env = TestEnvironment::with_native_runner();
    let content = "def load():\n\treturn read()\n\ndef save():\n\treturn write()\n";
    env.write_file("a.py", content);
    let arguments =
        json!({"path": "a.py", "oldText": "def save():\n    return write()", "newText": ""});

    let error =
        NativeAgent::start_with_flags(&env, &ALL_TOOLS).call_tool("edit", arguments).unwrap_err();
    assert!(error.ends_with(":\n4\tdef save():\n5\t\treturn write()"), "{error}");
    assert_eq!(env.read_file("a.py"), content);
}
