//! The memory and wakeups of idle supervisors.
//!
//! Each case has its own environment, since concurrent processes of one program share the PSS of its code.

use std::thread::sleep;
use std::time::Duration;

use sa_tests::{Runner, wait_until};

use crate::context::BenchContext;
use crate::environment::BenchEnvironment;
use crate::procfs::{count_context_switches, read_pss_bytes};
use crate::table::{Quantity, TableRow};
use crate::task_spooler::TaskSpooler;

const MAX_PSS: Quantity = Quantity::Bytes(400_000);
const CONCURRENT_RUN_COUNT: usize = 16;
const SLEEP_COMMAND_LINE: &str = "sa-launch --exec sleep 3600";
const SUPERVISOR_NAME: &str = "sa-supervisor";
/// The time that a process gets to block after its last observable action.
const IDLE_DELAY: Duration = Duration::from_millis(300);

pub fn run_section(context: &BenchContext) {
    let observation_time = Duration::from_secs(context.select_by_mode(3, 1));
    report_command_supervisor(context, observation_time);
    report_agent_supervisor(context, observation_time);
    report_queued_supervisor(context, observation_time);
    report_concurrent_supervisors(context);
}

fn report_command_supervisor(context: &BenchContext, observation_time: Duration) {
    let env = context.create_environment();
    env.prepare_command(SLEEP_COMMAND_LINE).run_untracked();
    wait_for_sleep_processes(&env, 1);

    let pids = env.find_pids(SUPERVISOR_NAME);
    report_supervisor("The supervisor of a command, alone", &pids, observation_time);
}

fn report_agent_supervisor(context: &BenchContext, observation_time: Duration) {
    let env = context.create_agent_environment(Runner::NativeOpenai);
    env.prepare_command("sa-launch").with_arg("::barrier held").run_untracked();
    env.get_model_server().wait_for_barrier("held");

    let pids = env.find_pids(SUPERVISOR_NAME);
    report_supervisor("The supervisor of an agent, alone", &pids, observation_time);
}

fn report_queued_supervisor(context: &BenchContext, observation_time: Duration) {
    let env = context.create_environment();
    env.prepare_command("sa-launch -j 1 --exec sleep 3600").run_untracked();
    wait_for_sleep_processes(&env, 1);
    let running_pids = env.find_pids(SUPERVISOR_NAME);

    let queued_id = env.prepare_command(SLEEP_COMMAND_LINE).run_untracked().read_single_line();
    env.wait_for_state(&queued_id, "queued");
    let mut queued_pids = env.find_pids(SUPERVISOR_NAME);
    queued_pids.retain(|pid| !running_pids.contains(pid));
    report_supervisor(
        "The supervisor of a run queued behind one other",
        &queued_pids,
        observation_time,
    );
}

fn report_concurrent_supervisors(context: &BenchContext) {
    let env = context.create_environment();
    let spooler = TaskSpooler::start_server(context, CONCURRENT_RUN_COUNT);
    let launch_command_line = format!("sa-launch -j {CONCURRENT_RUN_COUNT} --exec sleep 3600");
    for _ in 0..CONCURRENT_RUN_COUNT {
        env.prepare_command(&launch_command_line).run_untracked();
        spooler.prepare_command("tsp sleep 3600").run_untracked();
    }

    let measure_mean_pss = |env: &BenchEnvironment, process_name: &str| {
        wait_for_sleep_processes(env, CONCURRENT_RUN_COUNT);
        sleep(IDLE_DELAY);
        let mut pids = env.find_pids(process_name);
        pids.retain(|&pid| pid != spooler.server_pid);
        assert_eq!(pids.len(), CONCURRENT_RUN_COUNT);
        Quantity::Bytes(read_pss_bytes(&pids) / CONCURRENT_RUN_COUNT as u64)
    };
    let sa_pss = measure_mean_pss(&env, SUPERVISOR_NAME);
    let tsp_pss = measure_mean_pss(&spooler.env, "tsp");
    TableRow::new(format!("Each of {CONCURRENT_RUN_COUNT} supervisors of commands: PSS"), sa_pss)
        .with_peer("`tsp`, server aside", tsp_pss)
        .with_max_value(MAX_PSS)
        .print_row();
}

/// Prints the PSS of the only process in `pids`, and its wakeups during `observation_time`.
fn report_supervisor(label: &str, pids: &[u32], observation_time: Duration) {
    let &[pid] = pids else { panic!("expected one supervisor, found the pids {pids:?}") };
    sleep(IDLE_DELAY);
    let previous_switch_count = count_context_switches(pid);
    sleep(observation_time);
    let wakeup_count = count_context_switches(pid) - previous_switch_count;

    TableRow::new(format!("{label}: PSS"), Quantity::Bytes(read_pss_bytes(&[pid])))
        .with_max_value(MAX_PSS)
        .print_row();
    TableRow::new(
        format!("… wake-ups in {} s", observation_time.as_secs()),
        Quantity::Count(wakeup_count),
    )
    .with_max_value(Quantity::Count(0))
    .print_row();
}

fn wait_for_sleep_processes(env: &BenchEnvironment, count: usize) {
    wait_until(&format!("{count} sleep processes exist"), || env.find_pids("sleep").len() == count);
}
