//! Concurrent agents, each of which reads its own file and answers with the content.

use sa_tests::Runner;

use crate::command::{BenchCommand, CapturedOutput};
use crate::context::BenchContext;
use crate::environment::BenchEnvironment;
use crate::measure::{ResourceUsage, sync_filesystem};
use crate::procfs::read_pss_bytes;
use crate::table::Quantity;

/// pi with the flags that sa passes to it, so that both candidates load the same resources.
pub const STANDALONE_PI_COMMAND: &str = "pi -p --no-approve --no-extensions --no-prompt-templates \
                                     --no-themes --no-mcp --tools read,grep,find,ls";
const TASK: &str = "::read {}.txt";

pub struct AgentGroup {
    env: BenchEnvironment,
    agent_count: usize,
    /// Takes the task as its last argument, and starts one agent for each line of stdin.
    launch_command_line: String,
}

impl AgentGroup {
    pub fn with_sa(context: &BenchContext, runner: Runner, agent_count: usize) -> Self {
        let command_line = format!("sa-launch -w --each -j {agent_count}");
        Self::new(context.create_agent_environment(runner), agent_count, command_line)
    }

    pub fn with_standalone_pi(context: &BenchContext, agent_count: usize) -> Self {
        let command_line = format!("xargs -P {agent_count} -I {{}} {STANDALONE_PI_COMMAND}");
        Self::new(context.create_agent_environment(Runner::Pi), agent_count, command_line)
    }

    fn new(env: BenchEnvironment, agent_count: usize, launch_command_line: String) -> Self {
        for index in 0..agent_count {
            env.write_file(format!("{index}.txt"), format_file_content(index));
        }

        let group = Self { env, agent_count, launch_command_line };
        // One unmeasured agent warms the page cache and Node's compile cache.
        group.prepare_launch(1, TASK).run_to_exit();
        group.env.wait_for_descendants();
        group
    }

    /// Adds `options` to the launch of each agent.
    pub fn with_options(mut self, options: &str) -> Self {
        self.launch_command_line += &format!(" {options}");
        self
    }

    pub fn measure_usage(&self) -> ResourceUsage {
        let model_server = self.env.get_model_server();
        let previous_request_count = model_server.get_requests().len();
        sync_filesystem();

        let (usage, answers) = self.prepare_launch(self.agent_count, TASK).measure_with_output();
        self.verify_answers(&answers);
        assert_eq!(
            model_server.get_requests().len() - previous_request_count,
            2 * self.agent_count
        );
        usage
    }

    /// Measures the PSS of all processes while every agent is waiting for its final reply.
    pub fn measure_memory(self) -> Quantity {
        let model_server = self.env.get_model_server();
        let task = format!("{TASK} ::barrier all");
        let launch = self.prepare_launch(self.agent_count, &task).spawn_background();
        model_server.wait_for_arrivals("all", self.agent_count);

        let pids: Vec<_> = self.env.list_processes().iter().map(|process| process.pid).collect();
        assert!(
            pids.len() > self.agent_count,
            "found {} processes for {} agents",
            pids.len(),
            self.agent_count
        );
        let pss_bytes = read_pss_bytes(&pids);

        model_server.open_barrier("all");
        self.verify_answers(&launch.wait_for_exit());
        self.env.wait_for_descendants();
        Quantity::Bytes(pss_bytes)
    }

    fn prepare_launch(&self, agent_count: usize, task: &str) -> BenchCommand {
        self.env
            .prepare_command(&self.launch_command_line)
            .with_arg(task)
            .with_stdin_lines(0..agent_count)
    }

    fn verify_answers(&self, answers: &CapturedOutput) {
        for index in 0..self.agent_count {
            answers.assert_match_count(&format_file_content(index), 1);
        }
    }
}

fn format_file_content(index: usize) -> String {
    format!("This is note {index}.")
}
