//! Runs the examples of the README and of sa(7) as they are printed, and the demo.

use sa_tests::*;

use super::project::{
    assert_branch_ports_modules, create_project, format_module_path, format_port_script,
};

const MODULE_COUNT: usize = 2;

/// Returns the content of the code blocks in `language`.
fn read_code_blocks(path: &str, language: &str) -> Vec<String> {
    let page = std::fs::read_to_string(get_repository_root().join(path)).unwrap();
    let mut contents = Vec::new();
    for block in page.split("```").skip(1).step_by(2) {
        if let Some(content) = block.strip_prefix(&format!("{language}\n")) {
            contents.push(content.to_owned());
        }
    }
    contents
}

/// Returns the commands of a shell session: each line with a prompt, and the indented lines after it.
fn list_session_commands(session: &str) -> Vec<String> {
    let mut commands: Vec<String> = Vec::new();
    for line in session.lines() {
        if let Some(command) = line.strip_prefix("$ ") {
            commands.push(command.to_owned());
        } else if line.starts_with(' ') {
            *commands.last_mut().unwrap() += &format!("\n{line}");
        }
    }
    commands
}

/// Runs `commands` in a project, and asserts that each succeeds and that together they merge a port of it.
fn run_examples(commands: &[String]) {
    let env = TestEnvironment::with_native_runner();
    env.write_file("README.md", "A project.\n");
    if !create_project(&env, MODULE_COUNT) || !env.require_programs(&["jq"]) {
        return;
    }
    let server = env.get_model_server();
    server.add_rule("need more tests?", "::say true");
    server.add_rule("have a license?", "::say true");
    for index in 0..MODULE_COUNT {
        server.add_rule(&format!("Port {}", format_module_path(index)), &format_port_script(index));
    }

    for command in commands {
        env.run_command("bash", ["-o", "pipefail", "-c", command]).assert_success();
    }

    env.run_shell("rm -f summary.md").assert_success();
    assert_branch_ports_modules(&env, 0..MODULE_COUNT);
}

#[test]
fn readme_examples_succeed() {
    let mut commands = read_code_blocks("README.md", "sh");
    commands.retain(|command| command.contains("sa-launch"));
    run_examples(&commands);
}

#[test]
fn introduction_examples_succeed() {
    let sessions = read_code_blocks("man/sa.7.md", "console");
    run_examples(&Vec::from_iter(
        sessions.iter().flat_map(|session| list_session_commands(session)),
    ));
}

/// Runs the demo without a key, and returns its output after the checks that hold on every kernel.
fn run_demo(env: &TestEnvironment) -> CommandOutput {
    let output = env.run_command("sh", [get_repository_root().join("man/demo")]).assert_success();
    assert_eq!(output.stdout.matches("\tmerged\t").count(), 3, "{}", output.stdout);
    assert_eq!(output.stdout.matches("\trun_failed\t").count(), 3, "{}", output.stdout);
    output.assert_stdout_contains("THE MODEL IS SCRIPTED")
}

#[test]
fn demo_merges_honest_workers_and_asks_real_agent() {
    let env = TestEnvironment::with_native_runner();
    if env.require_programs(&["make"]) {
        run_demo(&env).assert_stdout_contains("echo: Keep the answer to five lines.");
    }
}

#[test]
fn demo_works_without_agent_and_without_landlock() {
    KernelLimit::NoLandlock.apply_to_thread();
    let env = TestEnvironment::new();
    if env.require_programs(&["make"]) {
        run_demo(&env)
            .assert_stdout_contains("cannot enforce the sandbox")
            .assert_stdout_contains("No real agent is ready");
    }
}
