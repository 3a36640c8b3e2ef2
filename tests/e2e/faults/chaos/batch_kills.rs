//! Kills the processes of one large batch at random.

use std::collections::HashSet;

use fastrand::Rng;
use sa_tests::*;

use crate::faults::batch_recovery::has_batch_lock_open;
use crate::faults::{FaultEnvironment, get_outcome};

const RUN_COUNT: usize = 400;
const KILL_COUNT: usize = 60;
/// The number of items that are released before each kill, so that the kills span the whole batch.
const ITEMS_PER_KILL: usize = 6;

/// `item N` records its start, and blocks until the number in the file `released` is at least N.
const ITEM_SCRIPT: &str = r#"mark "$1"
until read -r count < released && [ "$count" -ge "$1" ]; do sleep 0.02; done"#;

/// Returns the batch's processes, once the previous kill has been repaired: two kills at once are a double fault.
fn list_targets(env: &TestEnvironment, killed_pids: &HashSet<u32>) -> Vec<u32> {
    let mut pids = Vec::new();
    wait_until("the batch has a dispatcher and a standby", || {
        let mut processes = env.list_processes();
        processes.retain(|process| {
            process.name == "sa-supervisor" && !killed_pids.contains(&process.pid)
        });
        pids = processes.iter().map(|process| process.pid).collect();

        // A supervisor shares the dispatcher's descriptors for a moment after its fork, so check twice.
        let batch_pids: Vec<u32> =
            pids.iter().copied().filter(|&pid| has_batch_lock_open(pid)).collect();
        batch_pids.len() == 2 && batch_pids.iter().all(|&pid| has_batch_lock_open(pid))
    });
    pids
}

#[test]
fn each_random_kill_in_batch_loses_at_most_one_run() {
    let env = TestEnvironment::new().with_marker_commands();
    let mut rng = Rng::with_seed(super::get_numeric_variable("SA_CHAOS_SEED", 1));
    env.install_script("item", ITEM_SCRIPT);
    env.write_file("released", "0\n");
    let script = format!("seq {RUN_COUNT} | sa-launch -w --json --each -j 4 --exec item {{}}");
    let launcher = env.spawn_command("sh", ["-c", &script]);
    wait_until("the first run has started", || env.count_starts("1") == 1);

    let mut killed_pids = HashSet::new();
    for kill_index in 0..KILL_COUNT {
        let released_count = kill_index * ITEMS_PER_KILL;
        wait_until("the released items have started or are lost", || {
            let marks = env.read_file("marks");
            marks.lines().any(|item| item.parse::<usize>().unwrap() >= released_count)
        });
        let pid = rng.choice(list_targets(&env, &killed_pids)).unwrap();
        env.write_file("released", format!("{}\n", released_count + ITEMS_PER_KILL));
        std::thread::sleep(std::time::Duration::from_millis(rng.u64(..30)));
        send_signal(pid, Signal::KILL);
        killed_pids.insert(pid);
    }
    env.write_file("released", format!("{RUN_COUNT}\n"));

    let records = launcher.wait_for_exit().parse_json_lines();
    assert_eq!(records.len(), RUN_COUNT);
    let mut lost_count = 0;
    for (item, record) in (1..).zip(&records) {
        match (get_outcome(record), env.count_starts(&format!("{item}"))) {
            ("completed", 1) => {}
            ("lost", 0 | 1) => lost_count += 1,
            // A command has its supervisor's name until exec, so it can be a target too.
            ("exit", 0 | 1) if record["exit_code"] == 137 => lost_count += 1,
            (_, start_count) => panic!("item {item} started {start_count} times: {record}"),
        }
    }
    println!("{KILL_COUNT} kills lost {lost_count} of {RUN_COUNT} runs");
    assert!(lost_count <= KILL_COUNT, "{KILL_COUNT} kills lost {lost_count} runs");
    env.run_shell("sa-gc").assert_success();
    env.assert_store_is_usable();
}
