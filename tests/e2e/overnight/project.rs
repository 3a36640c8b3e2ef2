//! A Python project whose modules are each ported by one worker.

use std::collections::BTreeSet;

use sa_tests::*;

pub const BRANCH: &str = "port";

const MAKEFILE: &str = "check:\n\tpython3 -B -S tests/check.py\n";
const API_MODULE: &str =
    "def old_double(n):\n    return n + n\n\n\ndef new_double(n):\n    return 2 * n\n";
const CHECK_SCRIPT: &str = "import importlib, os, sys

sys.path[:0] = ['src', 'lib']
for file_name in os.listdir('src'):
    module = importlib.import_module(file_name.removesuffix('.py'))
    assert module.compute() == 42, file_name
";

/// Commits the project. Returns false if a program that its check needs is missing.
#[must_use]
pub fn create_project(env: &TestEnvironment, module_count: usize) -> bool {
    env.write_file("Makefile", MAKEFILE);
    env.write_file("lib/api.py", API_MODULE);
    env.write_file("tests/check.py", CHECK_SCRIPT);
    for index in 0..module_count {
        let source =
            format!("import api\n\n\ndef compute():\n    return api.old_double(21)  # {index}\n");
        env.write_file(format_module_path(index), source);
    }
    env.init_repository();
    env.require_programs(&["make", "python3"])
}

pub fn format_module_path(index: usize) -> String {
    format!("src/module_{index:04}.py")
}

/// Returns the script of a worker that ports module `index`. Repeating it changes nothing.
pub fn format_port_script(index: usize) -> String {
    format!("::sh sed -i s/old_double/new_double/ {} ::say Ported.", format_module_path(index))
}

/// Asserts that the branch passes the check, and has one commit for each module in `indexes` and no other change.
#[track_caller]
pub fn assert_branch_ports_modules(env: &TestEnvironment, indexes: impl Iterator<Item = usize>) {
    let expected_paths: BTreeSet<String> = indexes.map(format_module_path).collect();
    let list_lines = |command: String| env.run_shell(command).assert_success().get_lines();

    let changed_paths = list_lines(format!("git diff --name-only HEAD {BRANCH}"));
    assert_eq!(BTreeSet::from_iter(changed_paths), expected_paths);
    let ported_paths = list_lines(format!("git grep -l api.new_double {BRANCH} | cut -d: -f2"));
    assert_eq!(BTreeSet::from_iter(ported_paths), expected_paths);
    assert_eq!(list_lines(format!("git rev-list HEAD..{BRANCH}")).len(), expected_paths.len());

    env.run_shell(format!("git clone -q -b {BRANCH} . ../clone && make -C ../clone check"))
        .assert_success();
    env.run_shell("git status --porcelain").assert_success().assert_stdout_eq("");
}
