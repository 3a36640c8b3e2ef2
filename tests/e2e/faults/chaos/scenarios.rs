//! The scenarios of the chaos test and their expected outcomes. Each attempt and each message has a
//! unique token.

use fastrand::Rng;
use sa_tests::*;

use super::fault_injection;
use super::state::ChaosState;
use crate::faults::get_outcome;

/// The tag of the runs that `sa-gc` deletes as soon as they are eligible.
pub const DISPOSABLE_TAG: &str = "disposable";
pub const WORKFLOW_SCRIPT: &str = "
const ask = label => agent(`::say ${args}-${label}.`, { label })
const first = await parallel([() => ask('a'), () => ask('b')])
return [...first, await ask('c')]";

const KILLED_EXIT_CODE: i32 = 137;

struct Scenario<'a> {
    chaos: &'a ChaosState,
    name: String,
    rng: Rng,
    token_count: u32,
    /// Pools of size 1 to 3 are shared by all scenarios.
    pool_name: String,
    pool_size: u32,
}

pub fn run_scenario(chaos: &ChaosState, name: String, mut rng: Rng) {
    let pool_size = rng.u32(1..=4);
    let pool_name = if pool_size < 4 { format!("shared{pool_size}") } else { name.clone() };
    let mut scenario = Scenario { chaos, name, rng, token_count: 0, pool_name, pool_size };
    match scenario.rng.u32(..16) {
        0..3 => scenario.launch_and_resume_command(),
        3..6 => scenario.run_fan_out(),
        6..8 => scenario.run_dependency_chain(),
        8..10 => scenario.race_with_gc(),
        10 => scenario.stop_batch(),
        11..13 => scenario.steer_agent(),
        13 => scenario.run_workflow(),
        _ => scenario.run_gc(),
    }
}

#[track_caller]
fn assert_success_or_killed(output: CommandOutput) -> CommandOutput {
    output.assert_satisfies(
        |output| matches!(output.exit_code, 0 | KILLED_EXIT_CODE),
        "exit 0 or 137",
    )
}

/// Returns whether a message was delivered in the latest attempt of `record`.
fn has_delivered_message(record: &Value) -> bool {
    let mut receipts = record["messages"].as_array().into_iter().flatten();
    receipts
        .any(|receipt| receipt["attempt"] == record["attempt"] && receipt["state"] == "delivered")
}

impl Scenario<'_> {
    fn has_killed_process(&self) -> bool {
        self.chaos.killed_scenarios.lock().unwrap().contains(&self.name)
    }

    fn create_token(&mut self, suffixes: &[&str]) -> String {
        self.token_count += 1;
        format!("{}-{}-{}", self.name, self.token_count, self.rng.choice(suffixes).unwrap())
    }

    fn create_job_token(&mut self) -> String {
        self.create_token(&["quick", "quick", "quick", "quick", "slow", "bad"])
    }

    /// Splits `command_line` at spaces, and runs it with fault injection.
    fn run_tool(&mut self, command_line: &str, stdin: &str) -> CommandOutput {
        let (tool, arguments) = command_line.split_once(' ').unwrap();
        let command = self
            .chaos
            .env
            .build_command(tool, arguments.split(' ').filter(|word| !word.is_empty()))
            .with_stdin(stdin);
        fault_injection::run_with_faults(self.chaos, &self.name, &mut self.rng, command, tool)
    }

    /// Repeats the idempotent `command_line` until one execution is not killed.
    fn run_until_not_killed(&mut self, command_line: &str) -> CommandOutput {
        loop {
            let output = self.run_tool(command_line, "");
            if output.exit_code != KILLED_EXIT_CODE {
                return output;
            }
        }
    }

    fn format_launch_prefix(&self) -> String {
        format!("sa-launch -t {} --pool {} -j {}", self.name, self.pool_name, self.pool_size)
    }

    fn format_exec_options(&self) -> String {
        format!("--exec work {} {}", self.pool_name, self.pool_size)
    }

    /// Runs `sa-launch`, and returns the run ids that it printed.
    fn launch_runs(&mut self, options: &str, stdin: &str) -> Vec<String> {
        let output = self.run_tool(&format!("{} {options}", self.format_launch_prefix()), stdin);
        assert_success_or_killed(output).get_lines()
    }

    fn launch_batch(&mut self, tokens: &[String]) -> Vec<String> {
        let options = format!("--each {{}} {}", self.format_exec_options());
        self.launch_runs(&options, &tokens.join("\n"))
    }

    /// Waits for the runs in `ids`, asserts that `sa-status` lists each, and returns their records.
    fn wait_for_records(&mut self, ids: &[String]) -> Vec<Value> {
        let output =
            self.run_until_not_killed(&format!("sa-wait --allow-empty --json {}", ids.join(" ")));
        let records = output.parse_json_lines();
        let all_completed = records.iter().all(|record| get_outcome(record) == "completed");
        output
            .assert_exit_code(i32::from(!all_completed))
            .assert_satisfies(|_| records.len() == ids.len(), "one record for each run");

        let listing = self
            .chaos
            .env
            .run_command("sa-status", ["--all", "-q", "--tag", &self.name])
            .assert_success();
        let listing = listing.assert_stderr_eq("").stdout;
        assert!(ids.iter().all(|id| listing.contains(id)), "{ids:?} are not all in {listing}");
        records
    }

    /// Counts the run, and asserts that it has `expected_outcome` unless a process of this scenario
    /// was killed. Returns whether the run completed.
    fn verify_record(&self, record: &Value, expected_outcome: &str, answer: &str) -> bool {
        let outcome = get_outcome(record);
        // Between fork and exec, a command has its supervisor's process name and can be killed
        // instead.
        let was_killed = outcome == "lost" || record["exit_code"] == KILLED_EXIT_CODE;
        let is_caused_by_kill = was_killed && self.has_killed_process();
        assert!(
            outcome == expected_outcome || is_caused_by_kill,
            "{}: expected {expected_outcome}: {record}",
            self.name
        );
        assert_eq!(record["result"], json!((outcome == "completed").then_some(answer)), "{record}");
        self.chaos.add_to_counter(&format!("runs {}", outcome.replace("exit", "failed")), 1);
        outcome == "completed"
    }

    fn verify_job_record(&self, record: &Value, token: &str, expected_line: &str) -> bool {
        let expected_outcome = if token.ends_with("bad") { "exit" } else { "completed" };
        let has_completed =
            self.verify_record(record, expected_outcome, &format!("{expected_line}\n"));
        if has_completed {
            self.chaos.completed_tokens.lock().unwrap().insert(token.into());
        }
        has_completed
    }

    fn launch_and_resume_command(&mut self) {
        let token = self.create_job_token();
        let Some(id) =
            self.launch_runs(&format!("{token} {}", self.format_exec_options()), "").pop()
        else {
            return;
        };
        let record = self.wait_for_records(std::slice::from_ref(&id)).remove(0);
        self.verify_job_record(&record, &token, &token);

        let token = self.create_job_token();
        let acknowledged = self.launch_runs(&format!("--resume {id} {token}"), "");
        let resumed_record = self.wait_for_records(&[id]).remove(0);
        if resumed_record["attempt"] == 2 {
            self.verify_job_record(&resumed_record, &token, &token);
        } else {
            assert!(
                acknowledged.is_empty() && resumed_record["result"] == record["result"],
                "{resumed_record}"
            );
        }
    }

    fn run_fan_out(&mut self) {
        let tokens: Vec<_> = (0..self.rng.u32(2..16)).map(|_| self.create_job_token()).collect();
        let ids = self.launch_batch(&tokens);
        assert!(ids.len() == tokens.len() || self.has_killed_process());
        for (record, token) in self.wait_for_records(&ids).iter().zip(&tokens) {
            self.verify_job_record(record, token, token);
        }
    }

    fn run_dependency_chain(&mut self) {
        let first_token = self.create_job_token();
        let second_token = self.create_job_token();
        let mut ids =
            self.launch_runs(&format!("{first_token} {}", self.format_exec_options()), "");
        let Some(first_id) = ids.first() else { return };
        let options = format!(
            "--after {first_id} {second_token}\t{{previous}} {}",
            self.format_exec_options()
        );
        ids.extend(self.launch_runs(&options, ""));

        let records = self.wait_for_records(&ids);
        let has_first_completed = self.verify_job_record(&records[0], &first_token, &first_token);
        let Some(second_record) = records.get(1) else { return };
        if has_first_completed {
            self.verify_job_record(
                second_record,
                &second_token,
                &format!("{second_token} {first_token}"),
            );
        } else {
            self.verify_record(second_record, "dependency", "");
        }
    }

    /// `sa-gc` may delete these runs as soon as no process waits for them, but not earlier.
    fn race_with_gc(&mut self) {
        let launch_prefix =
            format!("{} -w --json -t {DISPOSABLE_TAG}", self.format_launch_prefix());
        let token = self.create_job_token();
        let output =
            self.run_tool(&format!("{launch_prefix} {token} {}", self.format_exec_options()), "");
        if output.exit_code == KILLED_EXIT_CODE {
            return;
        }
        let record = output.parse_json();
        output.assert_exit_code(i32::from(!self.verify_job_record(&record, &token, &token)));

        let token = self.create_job_token();
        let id = record["id"].as_str().unwrap();
        let output = self.run_tool(&format!("{launch_prefix} --resume {id} {token}"), "");
        match output.exit_code {
            KILLED_EXIT_CODE => {}
            2 => {
                output.assert_error_line("no run");
            }
            exit_code => assert_eq!(
                self.verify_job_record(&output.parse_json(), &token, &token),
                exit_code == 0
            ),
        }
    }

    fn stop_batch(&mut self) {
        self.pool_name = self.name.clone();
        self.pool_size = 2;
        let tokens = [(); 3].map(|()| self.create_token(&["endless"]));
        let ids = self.launch_batch(&tokens);
        self.run_until_not_killed(&format!("sa-steer --stop --allow-empty --tag {}", self.name))
            .assert_success();
        for record in self.wait_for_records(&ids) {
            self.verify_record(&record, "stopped", "");
        }
    }

    fn steer_agent(&mut self) {
        let task = format!("::sleep {} ::say {}.", self.rng.u32(..60), self.create_job_token());
        let Some(id) = self.launch_runs("", &task).pop() else { return };
        let mut acknowledged = Vec::new();
        for _ in 0..self.rng.u32(1..4) {
            let text = format!("::say {}.", self.create_job_token());
            let steer_flag = self.rng.choice(["", "-w", "--follow-up"]).unwrap();
            let output = self.run_tool(&format!("sa-steer {steer_flag} {id}"), &text);
            let is_caused_by_kill =
                matches!(output.exit_code, 1 | KILLED_EXIT_CODE) && self.has_killed_process();
            let output = output
                .assert_satisfies(|output| output.exit_code == 0 || is_caused_by_kill, "exit 0");
            if output.exit_code == 0 {
                acknowledged.push(text);
            }
        }

        // One more attempt sends the whole conversation to the model, where it can be inspected.
        let (record, final_answer) = loop {
            self.wait_for_records(std::slice::from_ref(&id));
            let final_answer = format!("{}.", self.create_job_token());
            let resume = format!("sa-launch -w --json --resume {id}");
            let output = self.run_tool(&format!("{resume} -"), &format!("::say {final_answer}"));
            match output.exit_code {
                KILLED_EXIT_CODE => {}
                // The run was lost before it saved a conversation, or a killed `sa-steer` resumed
                // it first.
                2 if self.has_killed_process()
                    && output.stderr.contains("no saved conversation") =>
                {
                    return;
                }
                2 if self.has_killed_process() => {
                    output.assert_stderr_contains(&id);
                }
                // A killed `sa-steer` left a message for this attempt, so the last reply is to that message.
                0 if self.has_killed_process() && has_delivered_message(&output.parse_json()) => {}
                _ if self.verify_record(&output.parse_json(), "completed", &final_answer) => {
                    break (output.parse_json(), final_answer);
                }
                _ => {}
            }
        };
        self.verify_receipts(&record, &final_answer, acknowledged);
    }

    /// Asserts that each receipt in `record` matches the model request that contains `final_answer`,
    /// and that each message in `acknowledged` has a receipt.
    fn verify_receipts(&self, record: &Value, final_answer: &str, mut acknowledged: Vec<String>) {
        let requests = self.chaos.env.get_model_server().get_requests();
        let last_request =
            requests.iter().rfind(|request| request.contains_text(final_answer)).unwrap();
        let received_text = last_request.get_user_texts().concat();

        for receipt in record["messages"].as_array().into_iter().flatten() {
            let text = receipt["text"].as_str().unwrap();
            let state = receipt["state"].as_str().unwrap();
            acknowledged.retain(|sent_text| sent_text != text);
            let is_receipt_accurate = match (state, received_text.matches(text).count()) {
                ("delivered", 1) => true,
                ("missed", 0) | ("unknown", 0 | 1) => self.has_killed_process(),
                _ => false,
            };
            assert!(
                is_receipt_accurate,
                "{text} is {state}, but the model received {received_text:?}: {record}"
            );
            self.chaos.add_to_counter(&format!("messages {state}"), 1);
        }
        assert!(
            acknowledged.is_empty(),
            "acknowledged messages {acknowledged:?} are missing: {record}"
        );
    }

    /// Resumes a workflow until it completes, and asserts that no completed agent ran again.
    fn run_workflow(&mut self) {
        let name = self.name.clone();
        let output = self.run_tool(&format!("sa-flow -d -t {name} --args {name} flow.js"), "");
        let output = assert_success_or_killed(output);
        let Some(id) = output.get_lines().pop() else { return };

        let record = loop {
            let record = self.wait_for_records(std::slice::from_ref(&id)).remove(0);
            if get_outcome(&record) == "completed" {
                break record;
            }
            assert!(self.has_killed_process(), "{record}");
            self.chaos.add_to_counter("workflows resumed", 1);
            self.run_tool(&format!("sa-flow -d --resume {id}"), "");
        };

        self.chaos.add_to_counter("runs of workflows", 1);
        let answers: Value = serde_json::from_str(record["result"].as_str().unwrap()).unwrap();

        let children = self
            .chaos
            .env
            .run_command("sa-status", ["--all", "--json", "--parent", &id])
            .assert_success();
        let children = children.parse_json_lines();
        let requests = self.chaos.env.get_model_server().get_requests();

        for (index, label) in ["a", "b", "c"].into_iter().enumerate() {
            let answer = format!("{name}-{label}.");
            let runs: Vec<_> = children.iter().filter(|child| child["name"] == label).collect();
            let completed_count = runs.iter().filter(|run| get_outcome(run) == "completed").count();
            let request_count =
                requests.iter().filter(|request| request.contains_text(&answer)).count();
            assert!(
                completed_count <= 1 && request_count <= runs.len(),
                "{answer} was requested again: {runs:?}"
            );
            assert!(completed_count == 1 || self.has_killed_process(), "{runs:?}");
            assert_eq!(answers[index], json!((completed_count == 1).then_some(answer)), "{runs:?}");
            self.chaos.add_to_counter("runs of workflows' agents", runs.len());
        }
    }

    /// Every scenario takes far less than a minute, so neither pass may delete a run that is in
    /// use.
    fn run_gc(&mut self) {
        for retention in ["--older-than 1m", &format!("--older-than 0 --tag {DISPOSABLE_TAG}")] {
            let output = self.run_tool(&format!("sa-gc --json {retention}"), "");
            self.chaos.add_to_counter("deletions", output.stdout.lines().count());
            assert_success_or_killed(output).assert_stderr_eq("");
        }
    }
}
