//! The time that the sandbox adds to a command and to an agent's shell calls, and the memory of sandboxed agents.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sa_tests::{Runner, require_landlock, require_namespaces, wait_until};

use crate::agent_group::AgentGroup;
use crate::context::BenchContext;
use crate::environment::BenchEnvironment;
use crate::sampling::sample_medians;
use crate::table::{Quantity, TableRow};

const RUNNER: Runner = Runner::NativeOpenai;
const SHELL_COMMAND: &str = "/bin/sh -c true";
/// The mounts and namespaces that correspond to those of sa's sandbox.
const BUBBLEWRAP_COMMAND: &str = "bwrap --ro-bind / / --dev /dev --proc /proc --tmpfs /dev/shm \
                                  --unshare-all --die-with-parent";

pub fn run_section(context: &BenchContext) {
    if require_landlock() {
        report_command_start(context);
        report_shell_calls(context);
        report_group_memory(context);
    }
}

fn report_command_start(context: &BenchContext) {
    let round_count = context.select_by_mode(301, 3);
    let env = context.create_environment();
    let sandbox_directory = start_idle_sandbox(&env);

    let measure_line = |line: &str| env.prepare_command(line).measure_usage().wall_time;
    let sandboxed_line = format!("sa-sandbox run {} {SHELL_COMMAND}", sandbox_directory.display());
    let measure_sandboxed = || measure_line(&sandboxed_line);
    let [sandboxed_time, plain_time] =
        sample_medians(round_count, [&measure_sandboxed, &|| measure_line(SHELL_COMMAND)]);
    TableRow::new("`sh -c true` in a run's sandbox", sandboxed_time)
        .with_peer("no sandbox", plain_time)
        .with_max_value(plain_time + Duration::from_millis(2))
        .print_row();

    if require_namespaces() {
        let measure_bubblewrap = || measure_line(&format!("{BUBBLEWRAP_COMMAND} {SHELL_COMMAND}"));
        let [sandboxed_time, bubblewrap_time] =
            sample_medians(round_count, [&measure_sandboxed, &measure_bubblewrap]);
        TableRow::new("… against bubblewrap", sandboxed_time)
            .with_peer("`bwrap`", bubblewrap_time)
            .with_max_ratio(0.5)
            .print_row();
    }
    env.prepare_command("sa-steer --stop idle").run_to_exit();
}

/// Launches the run `idle`, and returns the control directory of its sandbox.
fn start_idle_sandbox(env: &BenchEnvironment) -> PathBuf {
    env.prepare_command("sa-launch -n idle --sandbox --exec sh -c")
        .with_arg("printf %s \"$TMPDIR\" > partial; mv partial temp-directory; exec sleep 600")
        .run_untracked();
    wait_until("the sandbox has started", || env.has_file("temp-directory"));
    Path::new(&env.read_file("temp-directory")).parent().unwrap().to_owned()
}

fn report_shell_calls(context: &BenchContext) {
    let call_count = context.select_by_mode(200, 3);
    let env = context.create_agent_environment(RUNNER);
    let calls = (0..call_count).map(|index| format!("::sh echo call-{index}-done"));
    let task = calls.collect::<Vec<_>>().join(" ::also ") + " ::result";

    let measure_calls = |option: &str| {
        let command = env.prepare_command(&format!("sa-launch -w --tools bash {option}"));
        command.with_arg(&task).measure_expecting("-done", call_count).wall_time
    };
    let [sandboxed_time, plain_time] = sample_medians(
        context.select_by_mode(9, 1),
        [&|| measure_calls("--sandbox"), &|| measure_calls("--no-sandbox")],
    );
    TableRow::new(format!("A built-in agent with {call_count} shell calls"), sandboxed_time)
        .with_peer("`--no-sandbox`", plain_time)
        .with_max_ratio(1.3)
        .print_row();
}

fn report_group_memory(context: &BenchContext) {
    let agent_count = context.select_by_mode(500, 10);
    let pss = AgentGroup::with_sa(context, RUNNER, agent_count).measure_memory();
    TableRow::new(format!("{agent_count} built-in agents at once: PSS"), pss)
        .with_max_value(Quantity::Bytes(512 << 20))
        .print_row();

    let group = AgentGroup::with_sa(context, RUNNER, agent_count).with_options("--tools read,bash");
    TableRow::new("… each with a shell and its sandbox", group.measure_memory())
        .with_max_value(Quantity::Bytes(512 << 20))
        .print_row();
}
