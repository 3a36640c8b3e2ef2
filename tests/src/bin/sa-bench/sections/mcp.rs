//! The size of sa-mcp's tool definitions, and how its calls scale.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use sa_tests::{Runner, Value, json};

use crate::context::BenchContext;
use crate::environment::BenchEnvironment;
use crate::sampling::sample_medians;
use crate::table::{Quantity, TableRow, format_count};

/// The sizes of the tool definitions of 0.1.0, without and with `--write`.
const RELEASED_READ_ONLY_BYTES: u64 = 5228;
const RELEASED_WRITE_BYTES: u64 = 5487;

/// An sa-mcp process that gets one request at a time.
struct McpServer {
    process: Child,
    stdout: BufReader<ChildStdout>,
}

impl McpServer {
    fn start_server(env: &BenchEnvironment, options: &[&str]) -> Self {
        let mut command = env.build_std_command("sa-mcp");
        command.args(options).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().expect("sa-mcp is on PATH");
        let stdout = BufReader::new(process.stdout.take().unwrap());
        Self { process, stdout }
    }

    fn call_method(&mut self, method: &str, params: Value) -> Value {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let stdin = self.process.stdin.as_mut().unwrap();
        stdin.write_all(format!("{request}\n").as_bytes()).unwrap();

        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        serde_json::from_str::<Value>(&line).unwrap()["result"].take()
    }

    fn call_tool(&mut self, name: &str, arguments: Value) -> String {
        let result = self.call_method("tools/call", json!({"name": name, "arguments": arguments}));
        assert_eq!(result["isError"], false, "{result}");
        result["content"][0]["text"].as_str().unwrap().into()
    }
}

impl Drop for McpServer {
    fn drop(&mut self) {
        // This closes stdin first, which ends the server.
        let _ = self.process.wait();
    }
}

pub fn run_section(context: &BenchContext) {
    let env = context.create_agent_environment(Runner::NativeOpenai);
    report_definition_size(&env, "The tool definitions of sa-mcp", &[], RELEASED_READ_ONLY_BYTES);
    report_definition_size(&env, "… with `--write`", &["--write"], RELEASED_WRITE_BYTES);
    report_paging(&env, context.select_by_mode(20_000_000, 200_000));
    report_launches(&env, context.select_by_mode(300, 10));
}

fn report_definition_size(
    env: &BenchEnvironment,
    label: &str,
    options: &[&str],
    released_bytes: u64,
) {
    let result = McpServer::start_server(env, options).call_method("tools/list", json!({}));
    TableRow::new(label, Quantity::Bytes(result["tools"].to_string().len() as u64))
        .with_peer("sa 0.1.0", Quantity::Bytes(released_bytes))
        .with_max_ratio(1.2)
        .print_row();
}

fn report_paging(env: &BenchEnvironment, byte_count: usize) {
    let create_answer = |byte_count: usize| {
        env.write_file("answer", "x".repeat(byte_count));
        let stdout = env.prepare_command("sa-launch --exec cat answer").run_to_exit();
        env.wait_for_descendants();
        stdout.read_single_line()
    };
    let large_run_id = create_answer(byte_count);
    let small_run_id = create_answer(byte_count / 10);

    let [large_time, small_time] = sample_medians(
        3,
        [&|| measure_paging(env, &large_run_id, byte_count), &|| {
            measure_paging(env, &small_run_id, byte_count / 10)
        }],
    );
    TableRow::new(
        format!("Paging through an answer of {} bytes", format_count(byte_count)),
        large_time,
    )
    .with_peer("a tenth", small_time)
    .with_max_ratio(15.0)
    .print_row();
}

fn measure_paging(env: &BenchEnvironment, run_id: &str, byte_count: usize) -> Duration {
    let mut server = McpServer::start_server(env, &[]);
    let start_time = Instant::now();
    let mut offset = 0;
    while offset < byte_count {
        let page = server.call_tool("wait", json!({"runs": [run_id], "offset": offset}));
        let content = page.split("\n\n").nth(1).expect("the page has content");
        assert!(content.starts_with('x'), "{page}");
        offset += content.len();
    }
    start_time.elapsed()
}

fn report_launches(env: &BenchEnvironment, launch_count: usize) {
    let [large_time, small_time] = sample_medians(
        1,
        [&|| measure_launches(env, launch_count), &|| measure_launches(env, launch_count / 10)],
    );
    TableRow::new(
        format!("{launch_count} calls of `launch` and `wait` in a row, native"),
        large_time,
    )
    .with_peer((launch_count / 10).to_string(), small_time)
    .with_max_ratio(15.0)
    .print_row();
}

fn measure_launches(env: &BenchEnvironment, launch_count: usize) -> Duration {
    let (usage, ()) = env.measure_work(|| {
        let mut server = McpServer::start_server(env, &[]);
        for _ in 0..launch_count {
            server.call_tool("launch", json!({"task": "::say ready", "background": true}));
            assert!(server.call_tool("wait", json!({})).ends_with("ready"));
        }
    });
    usage.wall_time
}
