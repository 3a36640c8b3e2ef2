//! The built-in tools: grants, output limits and path confinement.

use std::os::unix::fs::symlink;

use super::*;

#[test]
fn only_granted_tools_are_available() {
    let env = TestEnvironment::with_native_runner();
    let error = NativeAgent::start_with_flags(&env, &[])
        .call_tool("bash", json!({"command": "touch made"}))
        .unwrap_err();
    assert_eq!(error.as_str(), "Tool bash not found");
    assert!(!env.has_file("made"));
    assert_eq!(
        env.get_model_server().get_last_request().get_tool_names(),
        ["find", "grep", "ls", "read"]
    );
    run_single_prompt(&env, &["--tools", "", "--session", "other.jsonl"], "hello");
    assert_eq!(env.get_model_server().get_last_request().body.get("tools"), None);
}

test_each_api!(invalid_tool_arguments_are_reported_to_model, |env| {
    let mut agent = NativeAgent::start_with_flags(env, &[]);
    for (call, expected_error) in [
        (r#"read {"path":"#, "invalid arguments"),
        ("read {}", "missing field `path`"),
        (r#"read {"path":"a","lines":3}"#, "unknown field `lines`"),
        (r#"read {"path":"absent"}"#, "No such file"),
        (r#"grep {"pattern":"("}"#, "set literal"),
        (r#"find {"pattern":"["}"#, "glob"),
    ] {
        assert_contains(
            &agent.run_prompt(&format!("::tool {call}")).assert_stop_reason("stop"),
            expected_error,
        );
    }
});

#[test]
fn file_tools_reject_paths_outside_allowed_directories() {
    let env = TestEnvironment::with_native_runner();
    let private_path = env.write_file("~/private/key", "SECRET");
    let added_path = env.write_file("~/added/note", "open");
    symlink(&private_path, env.resolve_path("file-link")).unwrap();
    symlink(env.resolve_path("~/private"), env.resolve_path("dir-link")).unwrap();
    symlink(env.resolve_path("~/private/new"), env.resolve_path("dangling")).unwrap();
    let mut agent = NativeAgent::start_with_flags(
        &env,
        &[&ALL_TOOLS[..], &["--add-dir", "../home/added"]].concat(),
    );

    for path in [private_path.to_str().unwrap(), "../home/private/key", "file-link", "dir-link/key"]
    {
        for (tool, arguments) in [
            ("read", json!({"path": path})),
            ("ls", json!({"path": path})),
            ("grep", json!({"path": path, "pattern": "S"})),
            ("find", json!({"path": path, "pattern": "*"})),
            ("write", json!({"path": path, "content": ""})),
            ("edit", json!({"path": path, "oldText": "S", "newText": ""})),
        ] {
            assert_contains(
                &agent.call_tool(tool, arguments).unwrap_err(),
                "outside the working directory",
            );
        }
    }
    for path in ["dangling", "dir-link/a/b", "new/../../home/private/new", ".git/hooks/pre-commit"]
    {
        agent.call_tool("write", json!({"path": path, "content": "x"})).unwrap_err();
    }
    let error = agent.call_tool("write", json!({"path": "~/notes", "content": "x"})).unwrap_err();
    assert!(error.contains("outside the working directory"));
    assert!(!env.get_working_directory().join("~").exists());
    assert_eq!(agent.call_tool("read", json!({"path": "~/added/note"})).unwrap(), "1\topen");
    env.run_shell("ls ~/private; cat ~/private/key").assert_stdout_eq("key\nSECRET");
    assert_eq!(agent.call_tool("grep", json!({"pattern": "SECRET"})).unwrap(), "Nothing found");
    assert_eq!(agent.call_tool("read", json!({"path": added_path})).unwrap(), "1\topen");
}

#[test]
fn read_pages_by_line_and_within_long_line() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("lines", "a\nb\nc\n");
    env.write_file("long", format!("x{}\nend", "é".repeat(30_000)));
    env.write_file("binary", b"a\0b");
    env.run_shell("mkfifo fifo").assert_success();
    let mut agent = NativeAgent::start_with_flags(&env, &[]);
    let mut call_read = |arguments| agent.call_tool("read", arguments);

    assert_eq!(
        call_read(json!({"path": "lines", "limit": 2})).unwrap(),
        "1\ta\n2\tb\n[More lines: use offset=3]"
    );
    assert_eq!(call_read(json!({"path": "lines", "offset": 3, "limit": 1})).unwrap(), "3\tc\n");
    assert_contains(
        &call_read(json!({"path": "lines", "offset": 9})).unwrap_err(),
        "ends at line 3",
    );
    let first_page = call_read(json!({"path": "long"})).unwrap();
    assert!(first_page.ends_with("é\n[The line goes on: use offset=1 skipBytes=49999]"));
    let second_page = call_read(json!({"path": "long", "skipBytes": 49_999})).unwrap();
    assert!(second_page.starts_with("1\té"));
    assert!(second_page.ends_with("é\n2\tend"));
    assert_eq!((first_page + &second_page).matches('é').count(), 30_000);
    assert_contains(&call_read(json!({"path": "binary"})).unwrap_err(), "binary file");
    assert_contains(&call_read(json!({"path": "fifo"})).unwrap_err(), "not a regular file");
}

#[test]
fn search_tools_respect_ignore_files_of_checkout() {
    let env = TestEnvironment::with_native_runner();
    env.write_file("../.gitignore", "*\n");
    env.write_file(".gitignore", "built/\n");
    for path in ["src/a.rs", "src/deep/b.rs", ".hidden/c.txt", "built/d.rs"] {
        env.write_file(path, "before\r\nNeedle (1)\r\n");
    }
    env.write_file("data.bin", "\0Needle (1)\n");
    env.init_repository();
    env.write_file(".git/needle.rs", "Needle (1)\n");
    let mut agent = NativeAgent::start_with_flags(&env, &[]);

    let all_matches =
        ".hidden/c.txt:2:Needle (1)\nsrc/a.rs:2:Needle (1)\nsrc/deep/b.rs:2:Needle (1)\n";
    assert_eq!(
        agent.call_tool("grep", json!({"pattern": r"^Needle \(\d\)$"})).unwrap(),
        all_matches
    );
    let filtered_arguments = json!({"pattern": "needle (", "literal": true, "ignoreCase": true, "glob": "src/*.rs", "context": 1});
    assert_eq!(
        agent.call_tool("grep", filtered_arguments).unwrap(),
        "src/a.rs-1-before\nsrc/a.rs:2:Needle (1)\n"
    );
    assert_eq!(
        agent.call_tool("find", json!({"pattern": "*.rs"})).unwrap(),
        "src/a.rs\nsrc/deep/b.rs\n"
    );
    assert_eq!(
        agent.call_tool("find", json!({"pattern": "d*", "path": "src"})).unwrap(),
        "src/deep/\n"
    );
    let binary_result = agent.call_tool("grep", json!({"pattern": "Needle", "path": "data.bin"}));
    assert_contains(&binary_result.unwrap(), "data.bin:1:");
    let excluded_result = agent.call_tool("grep", json!({"pattern": "Needle", "glob": "!src"}));
    assert_eq!(excluded_result.unwrap(), ".hidden/c.txt:2:Needle (1)\n");
    assert_eq!(agent.call_tool("ls", json!({"path": "src"})).unwrap(), "a.rs\ndeep/\n");
}

#[test]
fn grep_pages_concatenate_to_complete_result() {
    let env = TestEnvironment::with_native_runner();
    let mut expected = String::new();
    for file_index in 0..60 {
        let path = format!("{}/{file_index:02}", file_index / 7);
        env.write_file(&path, "hit\nhit\nhit\n");
        expected.extend((1..=3).map(|line| format!("{path}:{line}:hit\n")));
    }
    let mut agent = NativeAgent::start_with_flags(&env, &[]);
    let mut actual = String::new();
    let mut offset = Some(0);
    while let Some(page_offset) = offset {
        let page = agent
            .call_tool("grep", json!({"pattern": "hit", "limit": 50, "offset": page_offset}))
            .unwrap();
        let (lines, next_offset) =
            page.split_once("[More results: use offset=").unwrap_or((&page, ""));
        actual += lines;
        offset = next_offset.trim_end_matches(']').parse().ok();
    }
    assert_eq!(actual, expected);
}

#[test]
fn edit_preserves_mode_symlink_and_line_endings() {
    let env = TestEnvironment::with_native_runner();
    env.run_shell(r"printf 'a\r\nb\r\nc\r\n' > run; chmod 751 run; ln -s run link; echo x > fixed; chmod 444 fixed").assert_success();
    let mut agent = NativeAgent::start_with_flags(&env, &ALL_TOOLS);
    let build_edit = |old_text, new_text| json!({"oldText": old_text, "newText": new_text});

    agent
        .call_tool(
            "edit",
            json!({"path": "link", "edits": [build_edit("a\nb", "1\n2"), build_edit("c", "3")]}),
        )
        .unwrap();
    agent
        .call_tool(
            "edit",
            json!({"path": "run", "edits": [build_edit("1", "x"), build_edit("absent", "")]}),
        )
        .unwrap_err();
    assert_eq!(env.read_file("run"), "1\r\n2\r\n3\r\n");
    assert_contains(
        &agent.call_tool("write", json!({"path": "fixed", "content": ""})).unwrap_err(),
        "read-only",
    );
    agent.call_tool("write", json!({"path": "new/dir/file", "content": "é"})).unwrap();
    assert_eq!(env.read_file("new/dir/file"), "é");
    env.run_shell("test -L link && ls -l run")
        .assert_success()
        .assert_stdout_contains("-rwxr-x--x");
    env.run_shell("ls -A").assert_stdout_eq("fixed\nlink\nnew\nrun\n");
}

#[test]
fn bash_limits_output_and_time_and_hides_api_keys() {
    let mut env = TestEnvironment::with_native_runner();
    env.add_config("providers.other.key_env = 'OTHER_KEY'");
    env.set_variable("OTHER_KEY", Runner::API_KEY);
    let mut agent = NativeAgent::start_with_flags(&env, &ALL_TOOLS);
    let mut call_bash = |command: &str| agent.call_tool("bash", json!({"command": command}));

    let environment = call_bash("env").unwrap();
    assert!(environment.contains("SA_HOME="), "{environment}");
    assert!(!environment.contains(Runner::API_KEY), "{environment}");
    assert_eq!(call_bash("cat").unwrap(), "(no output)");
    assert_eq!(
        call_bash("echo a; echo b >&2; exit 3").unwrap_err(),
        "a\nb\n\n[Failed with exit status: 3]"
    );
    let long_output = call_bash("seq 300000").unwrap();
    assert!(long_output.len() < 51_000);
    assert!(long_output.starts_with("1\n"));
    assert!(long_output.ends_with("\n300000\n"));
    assert_contains(&long_output, "bytes left out");

    // A background job neither blocks its call nor gets SIGPIPE when it writes later.
    assert_eq!(
        call_bash("mkfifo go; (read a < go; echo late && touch alive) & echo left").unwrap(),
        "left\n"
    );
    call_bash("echo > go").unwrap();
    wait_until("the job has written", || env.has_file("alive"));

    let timeout_error =
        agent.call_tool("bash", json!({"command": "yes | cat", "timeout": 0.1})).unwrap_err();
    assert!(timeout_error.ends_with("[Timed out and killed after 0.1 seconds]"));
    wait_until("the timed-out command exits", || {
        env.list_processes().iter().all(|process| process.name != "yes")
    });
}

#[test]
fn write_rejects_path_with_trailing_slash() {
    let env = TestEnvironment::with_native_runner();
    let result = NativeAgent::start_with_flags(&env, &ALL_TOOLS)
        .call_tool("write", json!({"path": "new/", "content": ""}));
    assert!(result.unwrap_err().contains("name a file"));
    assert!(!env.has_file("new"));
}

#[test]
fn edit_and_write_do_not_corrupt_non_utf8_file() {
    let env = TestEnvironment::with_native_runner();
    let path = env.write_file("latin", b"caf\xe9 = 1\n");
    let mut agent = NativeAgent::start_with_flags(&env, &ALL_TOOLS);
    let build_edit =
        |old_text, new_text| json!({"path": "latin", "oldText": old_text, "newText": new_text});
    for (tool, arguments) in [
        ("write", json!({"path": "latin", "content": "caf\u{fffd} = 2\n"})),
        ("edit", build_edit("caf\u{fffd} = 1", "caf\u{fffd} = 2")),
        ("edit", build_edit("1", "thé")),
    ] {
        assert_contains(&agent.call_tool(tool, arguments).unwrap_err(), "not UTF-8");
    }
    agent.call_tool("edit", build_edit("1", "2")).unwrap();
    assert_eq!(std::fs::read(path).unwrap(), b"caf\xe9 = 2\n");

    env.write_file("latin", b"\xff\xfe1\0");
    assert_contains(&agent.call_tool("edit", build_edit("1", "10")).unwrap_err(), "UTF-16");
}
