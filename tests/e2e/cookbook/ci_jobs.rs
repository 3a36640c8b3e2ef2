//! The jobs for GitHub Actions and GitLab. Their scripts run as printed; a copy of the store stands for the cache.

use yaml_rust2::{Yaml, YamlLoader};

use super::*;

const HEADING: &str = "A review job";
/// Both contain the characters that end a field of a workflow command.
const FILE_NAME: &str = "a,b:c.rs";
const FINDING: &str = "100% wrong\n::error::injected";

/// Creates a repository whose last commit adds two text files, a binary one and a symlink.
/// The review of one fails on the first try.
fn create_merge_request() -> Option<TestEnvironment> {
    let env = TestEnvironment::new().with_runner(Runner::NativeAnthropic)?;
    env.write_file("ci/review.sh", &read_recipe(HEADING)[0]);
    env.run_shell("chmod +x ci/review.sh").assert_success();
    env.init_repository();
    env.write_file(FILE_NAME, "fn run_flawed() {}\n");
    env.write_file("clean.rs", "fn run_clean() {}\n");
    env.write_file("favicon.ico", b"\0\0\x01\0");
    std::os::unix::fs::symlink("ci", env.resolve_path("scripts")).unwrap();
    env.run_shell(format!(
        "git add -A && git commit -qm change && mkdir ~/dist ~/cache && ln -s {} ~/dist/bin && tar -czf ~/sa.tar.gz -C ~ dist",
        get_tools_directory().display()
    ))
    .assert_success();

    // The mock model would expand `\n` before the answer is parsed.
    let findings = json!([{"line": 1, "message": FINDING}]).to_string().replace(r"\n", r"\u000a");
    env.get_model_server().add_rule("run_flawed", &format!("::say {findings}"));
    env.get_model_server().add_rule("run_clean", "::times 1 ::http 400 ::say []");
    env.require_programs(&["bash", "curl", "jq"]).then_some(env)
}

/// One try of a job, in a new clone with the cached store and without sa on PATH.
struct JobTry<'a> {
    env: &'a TestEnvironment,
    number: u32,
    workspace: String,
}

impl<'a> JobTry<'a> {
    fn start_try(env: &'a TestEnvironment, number: u32) -> Self {
        let workspace = env.resolve_path(format!("~/try-{number}")).display().to_string();
        env.run_shell(format!("git clone -q . {workspace} && cp -r ~/cache/. {workspace}"))
            .assert_success();
        Self { env, number, workspace }
    }

    fn get_tarball_url(&self) -> String {
        format!("file://{}", self.env.resolve_path("~/sa.tar.gz").display())
    }

    fn run_script(&self, prelude: &str, script: &str) -> CommandOutput {
        let command = self
            .env
            .build_command("bash", ["-eo", "pipefail", "-c", &format!("{prelude}\n{script}")]);
        command.with_variable("PATH", "/usr/bin:/bin").with_directory(&self.workspace).run_to_exit()
    }

    fn save_cache(&self, path: &Yaml) {
        self.run_script(
            "",
            &format!("rm -rf ~/cache/.sa && cp -r {} ~/cache", path.as_str().unwrap()),
        )
        .assert_success();
    }
}

fn parse_job_file(block_index: usize) -> Yaml {
    YamlLoader::load_from_str(&read_recipe(HEADING)[block_index]).unwrap().remove(0)
}

/// Returns shell commands that export the entries of `variables`, with their `${{ }}` expressions evaluated.
fn format_exports(variables: &Yaml, expressions: &[(&str, &str)]) -> String {
    let mut exports = String::new();
    for (name, value) in variables.as_hash().into_iter().flatten() {
        let mut value = value.as_str().unwrap().to_owned();
        for (expression, result) in expressions {
            value = value.replace(&format!("${{{{ {expression} }}}}"), result);
        }
        exports += &format!("export {}=\"{value}\"\n", name.as_str().unwrap());
    }
    exports
}

/// Runs the steps in order, and returns the output of each `run` step.
fn run_github_job(job_try: &JobTry) -> Vec<CommandOutput> {
    let job = &parse_job_file(1)["jobs"]["review"];
    let expressions = [
        ("github.workspace", &*job_try.workspace),
        ("github.run_id", "7"),
        ("github.run_attempt", &job_try.number.to_string()),
        ("github.event.pull_request.base.sha", "HEAD^"),
        ("vars.SA_URL", &job_try.get_tarball_url()),
        ("vars.SA_MODEL", &job_try.env.get_small_model()),
        ("secrets.ANTHROPIC_API_KEY", Runner::API_KEY),
    ];
    let prelude = r#"export RUNNER_TEMP=$PWD.temp
        export GITHUB_PATH=$RUNNER_TEMP/path GITHUB_STEP_SUMMARY=$RUNNER_TEMP/summary.md
        mkdir -p "$RUNNER_TEMP"
        [ ! -e "$GITHUB_PATH" ] || PATH=$(cat "$GITHUB_PATH"):$PATH
        "#;

    let mut outputs = Vec::new();
    for step in job["steps"].as_vec().unwrap() {
        if let Some(script) = step["run"].as_str() {
            let exports = format_exports(&job["env"], &expressions)
                + &format_exports(&step["env"], &expressions);
            outputs.push(job_try.run_script(&format!("{prelude}{exports}"), script));
        } else if step["uses"].as_str().unwrap().starts_with("actions/cache/save") {
            job_try.save_cache(&step["with"]["path"]);
        }
    }
    outputs
}

#[test]
fn github_job_retries_only_failed_review_and_escapes_annotations() {
    let Some(env) = create_merge_request() else { return };
    for (number, review_exit_code, headline) in
        [(1, 1, "1 completed, 1 failed"), (2, 0, "2 completed")]
    {
        let mut outputs = run_github_job(&JobTry::start_try(&env, number)).into_iter();
        outputs.next().unwrap().assert_success();
        outputs.next().unwrap().assert_exit_code(review_exit_code);
        outputs.next().unwrap().assert_success().assert_stdout_eq(
            "::warning file=a%2Cb%3Ac.rs,line=1::100%25 wrong%0A::error::injected\n",
        );
        assert!(
            env.read_file(format!("~/try-{number}.temp/summary.md"))
                .starts_with(&format!("## 2 runs: {headline}\n"))
        );
        assert!(env.read_file(format!("~/try-{number}.temp/junit.xml")).contains(r#"tests="2""#));
    }
    assert_eq!(env.get_model_server().get_requests().len(), 3);
}

#[test]
fn github_job_passes_actionlint() {
    let actionlint = get_repository_root().join("target/actionlint/bin/actionlint");
    if !actionlint.exists() {
        return skip_test("actionlint (run tests/setup)");
    }
    let env = TestEnvironment::new();
    env.write_file("review.yml", &read_recipe(HEADING)[1]);
    env.run_command(actionlint.to_str().unwrap(), ["review.yml"])
        .assert_success()
        .assert_stdout_eq("");
}

#[test]
fn gitlab_job_retries_only_failed_review_and_writes_reports() {
    let Some(env) = create_merge_request() else { return };
    let job = &parse_job_file(2)["review"];
    for (number, review_exit_code, failure_count) in [(1, 1, 1), (2, 0, 0)] {
        let job_try = JobTry::start_try(&env, number);
        let prelude = format!(
            "export CI_PROJECT_DIR=$PWD CI_JOB_ID={number} CI_MERGE_REQUEST_DIFF_BASE_SHA=HEAD^ SA_URL={}\n{}",
            job_try.get_tarball_url(),
            format_exports(&job["variables"], &[])
        );
        let run_section = |name: &str| {
            let lines = Vec::from_iter(
                job[name].as_vec().unwrap().iter().map(|line| line.as_str().unwrap()),
            );
            job_try.run_script(&prelude, &lines.join("\n"))
        };
        run_section("script").assert_exit_code(review_exit_code);
        run_section("after_script").assert_success();
        job_try.save_cache(&job["cache"]["paths"][0]);

        let read_report = |kind: &str| {
            env.read_file(format!(
                "{}/{}",
                job_try.workspace,
                job["artifacts"]["reports"][kind].as_str().unwrap()
            ))
        };
        assert!(read_report("junit").contains(&format!(r#"tests="2" failures="{failure_count}""#)));
        let findings: Value = serde_json::from_str(&read_report("codequality")).unwrap();
        assert_eq!(
            json!([findings[0]["description"], findings[0]["location"]["path"], findings[1]]),
            json!([FINDING, FILE_NAME, null])
        );
    }
    assert_eq!(env.get_model_server().get_requests().len(), 3);
}
