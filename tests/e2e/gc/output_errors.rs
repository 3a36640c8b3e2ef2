//! `sa-gc` when it cannot print a record, or cannot rename a run.

use super::*;

#[test]
fn gc_keeps_runs_whose_records_cannot_be_printed() {
    let env = TestEnvironment::new();
    let [first_id, second_id] = [41, 40].map(|age_days| add_run(&env, age_days * DAY));

    for arguments in [String::new(), format!("--force {first_id} {second_id}")] {
        env.run_shell(format!("sa-gc --json {arguments} > /dev/full"))
            .assert_exit_code(125)
            .assert_error_line("No space left");
        assert_remaining_runs(&env, &[&first_id, &second_id]);
    }
}

#[test]
fn gc_deletes_only_printed_runs_when_reader_exits() {
    let env = TestEnvironment::new();
    store_fixture::add_finished_runs(&env.get_store_directory(), 600, 40 * DAY);

    env.run_shell("sa-gc --json | head -n 1").assert_success().assert_stderr_eq("");
    // A pipe of 64 KiB holds fewer than 300 records.
    assert!((1..600).contains(&list_store_directory(&env, "runs").len()));
}

#[test]
fn gc_deletes_runs_in_lower_layer_of_overlay() {
    let env = TestEnvironment::new();
    let old_id = add_run(&env, 40 * DAY);
    let recent_id = add_run(&env, DAY);
    let run_in_overlay = |script: &str| {
        let mount = "mkdir -p upper work merged && mount -t overlay overlay \
                     -o userxattr,lowerdir=$SA_HOME,upperdir=upper,workdir=work merged";
        let script = format!("{mount} && export SA_HOME=$PWD/merged && {script}");
        env.run_shell(format!("unshare -rm sh -c {}", quote_for_shell(&script)))
    };
    if run_in_overlay("echo mounted").stdout.is_empty() {
        return skip_test("overlayfs in a user namespace");
    }

    let deleted = run_in_overlay("sa-gc --json").assert_success().parse_json();
    assert_eq!(deleted["id"], old_id);
    run_in_overlay("ls merged/runs").assert_stdout_eq(&format!("{recent_id}\n"));
}
