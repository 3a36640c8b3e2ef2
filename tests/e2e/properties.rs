//! Property tests, with seeded random input, of the parsers that are easiest to reach through a
//! tool. Other parsers have unit tests.

use fastrand::Rng;
use sa_tests::*;

/// Tokens that have a special meaning to a shell, a template or an option parser.
const SPECIAL_TOKENS: [&str; 14] =
    ["{}", "{previous}", "{", "}", " ", "'", "\"", "\\", "$HOME", "--", "-j", "%s", "é", "\t"];

fn generate_text(rng: &mut Rng, tokens: &[&str]) -> String {
    (0..rng.u8(1..7)).map(|_| *rng.choice(tokens).unwrap()).collect()
}

fn parse_results(output: CommandOutput) -> Vec<String> {
    output
        .assert_success()
        .parse_json_lines()
        .iter()
        .map(|record| record["result"].as_str().unwrap().into())
        .collect()
}

/// The reference implementation of `{}` and `{previous}`: one pass from left to right.
fn expand_template(template: &str, item: &str, previous: &str) -> String {
    let Some((prefix, rest)) = template.split_once('{') else { return template.into() };
    let (replacement, rest) = match (rest.strip_prefix('}'), rest.strip_prefix("previous}")) {
        (Some(rest), _) => (item, rest),
        (_, Some(rest)) => (previous, rest),
        _ => ("{", rest),
    };
    format!("{prefix}{replacement}{}", expand_template(rest, item, previous))
}

#[test]
fn each_substitutes_placeholders_in_one_pass_for_random_items() {
    let env = TestEnvironment::new();
    let mut rng = Rng::with_seed(10);

    for iteration in 0..12 {
        let previous = format!("<{}>", generate_text(&mut rng, &SPECIAL_TOKENS));
        let first_id = env.launch_run(["--exec", "printf", "%s", &previous]);
        let task = format!("<{}{{}}>", generate_text(&mut rng, &SPECIAL_TOKENS[..5]));
        let argument = format!("<{}{{}}>", generate_text(&mut rng, &SPECIAL_TOKENS[..5]));
        let (list_flag, terminator, infix) =
            [("--each", "\n", ""), ("--each", "\r\n", ""), ("-0", "\0", "\n")][iteration % 3];
        let items: Vec<_> = (0..6)
            .map(|index| format!("{}{infix}{index}", generate_text(&mut rng, &SPECIAL_TOKENS)))
            .collect();
        let list: String =
            items.iter().map(|item| item.clone() + &terminator.repeat(rng.usize(1..3))).collect();
        let options = ["-w", "--json", "--each", list_flag, "--after", &first_id, &task];
        let command = ["--exec", "sh", "-c", r#"cat; printf %s "$0""#, &argument];
        let output = env
            .build_command("sa-launch", options.iter().chain(&command))
            .with_stdin(list)
            .run_to_exit();
        let expected =
            items.iter().map(|item| expand_template(&format!("{task}{argument}"), item, &previous));
        assert_eq!(parse_results(output), expected.collect::<Vec<_>>());
    }
}

#[test]
fn batch_preserves_random_text_in_task_name_and_tag() {
    let env = TestEnvironment::new();
    let mut rng = Rng::with_seed(11);
    let tokens = [&SPECIAL_TOKENS[..], &["\n", "=", ",", "--trust"]].concat();
    let lines: Vec<_> = (0..60)
        .map(|_| {
            let task = generate_text(&mut rng, &tokens) + "x";
            let name = generate_text(&mut rng, &tokens) + "x";
            let tag = generate_text(&mut rng, &tokens) + "x";
            json!({"task": task, "name": name, "tag": [tag.replace(',', "")]})
        })
        .collect();
    let batch: String = lines.iter().map(|line| format!("{line}\n")).collect();
    let output = env
        .build_command("sa-launch", ["-w", "--json", "--batch", "--exec", "cat"])
        .with_stdin(batch)
        .run_to_exit();
    let mut observed_lines = Vec::new();

    for record in output.assert_success().parse_json_lines() {
        observed_lines
            .push(json!({"task": record["result"], "name": record["name"], "tag": record["tags"]}));
    }
    assert_eq!(observed_lines, lines);
}

#[test]
fn batch_accepts_random_value_or_rejects_it_with_one_error_line() {
    let env = TestEnvironment::with_native_runner();
    let mut rng = Rng::with_seed(12);
    let keys = [
        "task", "name", "tag", "jobs", "timeout", "max_cost", "tools", "schema", "after", "cwd",
        "", "é",
    ];
    let values = json!([
        null, true, false, -1, 0, 1e300, "", "\0", "-", "a\nb", [], [[]], [null], {}, {"a": 1}
    ]);
    let mut rejected_count = 0;

    for _ in 0..120 {
        let mut line = json!({"task": "work"});
        line[rng.choice(keys).unwrap()] = rng.choice(values.as_array().unwrap()).unwrap().clone();
        let output = env
            .build_command("sa-launch", ["--batch", "--dry-run"])
            .with_stdin(format!("\n{line}"))
            .run_to_exit();
        if output.exit_code != 0 {
            // The test runner prints this only if the test fails.
            println!("{line}");
            output.assert_exit_code(2).assert_error_line("line 2");
            rejected_count += 1;
        }
    }
    assert!((20..100).contains(&rejected_count), "{rejected_count}");
}

#[test]
fn workflow_meta_is_parsed_in_any_layout_without_changing_strings() {
    let env = TestEnvironment::new();
    let mut rng = Rng::with_seed(13);
    let tokens =
        ["export ", "export const meta = ", "export default", "import ", "=", "}", "'", "//", "é"];
    let mut expected = Vec::new();

    for number in 0..40 {
        let description = json!(generate_text(&mut rng, &tokens) + ".");
        let answer = json!(generate_text(&mut rng, &tokens) + ".");
        let prefixes = [
            "",
            "#!/usr/bin/env sa-flow\n",
            "// export const meta = 1\n",
            "/* export it */ ",
            "const a = 'export b'; ",
        ];
        let prefix = rng.choice(prefixes).unwrap();
        let whitespace = rng.choice(["", " ", "\n", "\r\n  "]).unwrap();
        let meta = format!(
            "export const meta ={whitespace}{{{whitespace}description: \
             {description}{whitespace}}}"
        );
        let script = format!(
            "{prefix}{meta};{whitespace}return {answer} + (typeof a == 'string' ? a : 'export b')"
        );
        env.write_file(format!("~/.config/sa/workflows/w{number}.js"), &script);
        expected.push((format!("w{number}"), description, answer, script));
    }

    let rows = env.run_shell("sa-flow --list --json").assert_success().parse_json_lines();

    for (name, description, answer, script) in expected {
        let row = rows.iter().find(|row| row["name"] == name).unwrap();
        assert_eq!(row["description"], description, "{script}");
        let answer = format!("{}export b\n", answer.as_str().unwrap());
        env.run_command("sa-flow", [&name]).assert_satisfies(
            |output| output.stdout == answer,
            &format!("{answer:?} from {script}"),
        );
    }
}
