//! Images in `-i`.

use super::*;

/// A PNG of one pixel.
const PNG_BASE64: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC";
const WIDTH_OFFSET: usize = 16;

fn write_image(env: &TestEnvironment) -> Vec<u8> {
    env.run_shell(format!("echo {PNG_BASE64} | base64 -d >shot.png")).assert_success();
    std::fs::read(env.resolve_path("shot.png")).unwrap()
}

/// Counts the PNG images in the last request. An agent CLI may encode an image again.
fn count_sent_images(env: &TestEnvironment) -> usize {
    env.get_model_server().get_last_request().body.to_string().matches("iVBORw0KGgo").count()
}

test_each_runner!(image_reaches_model_once, |env| {
    if env.get_runner() == Runner::Pi {
        let path = "~/.pi/agent/models.json";
        let mut settings: Value = env.read_file(path).parse().unwrap();
        settings["providers"]["test"]["models"][0]["input"] = json!(["text", "image"]);
        env.write_file(path, settings.to_string());
    }
    write_image(env);

    let gate = "grep -q second";
    let task = "::say first ::then ::say second";
    assert_answer(env, &["-i", "shot.png", "--gate", gate, "--gate-retries", "1", task], "second");
    assert_eq!(count_sent_images(env), 1);
    assert!(env.get_model_server().get_last_request().contains_text("shot.png"));
});

test_each_runner!(text_only_model_fails_before_request, [Pi], |env| {
    write_image(env);
    assert_failure(env, &["-i", "shot.png", "task"], "model", "takes no images");
    assert!(env.get_model_server().get_requests().is_empty());
});

#[test]
fn resume_sends_only_new_images_and_key_covers_content() {
    let env = TestEnvironment::with_native_runner();
    env.add_config("providers.openai.api = 'responses'");
    let mut content = write_image(&env);
    let image_path = env.write_file("~/shot.png", &content);
    let args = ["-n", "run", "--key", "k", "-i", image_path.to_str().unwrap(), "::say one"];
    let first_id = assert_answer(&env, &args, "one")["id"].clone();
    assert_eq!(assert_answer(&env, &args, "one")["id"], first_id);
    content.push(0);
    env.write_file("~/shot.png", content);
    assert_ne!(assert_answer(&env, &args, "one")["id"], first_id);

    assert_answer(&env, &["--resume", "run", "::say two"], "two");
    assert_eq!(count_sent_images(&env), 1);
    assert_answer(&env, &["--resume", "run", "-i", "shot.png", "::say three"], "three");
    assert_eq!(count_sent_images(&env), 2);
}

#[test]
fn unusable_image_is_rejected_at_launch() {
    let mut env = TestEnvironment::with_native_runner();
    env.set_variable("GROQ_BASE_URL", env.get_model_server().get_url());
    let mut content = write_image(&env);
    env.write_file("cut.png", &content[..WIDTH_OFFSET]);
    env.write_file("large.png", [content.clone(), vec![0; 4_000_000]].concat());
    env.write_file("medium.png", [content.clone(), vec![0; 3_500_000]].concat());
    content[WIDTH_OFFSET + 1] = 1;
    env.write_file("wide.png", content);
    env.write_file("shot.bmp", b"BM\x3a\0\0\0\0\0\0\0\x36\0\0\0");
    env.write_file(
        "cat.md",
        "---\nname: cat\ndescription: cat\nrunner:\n  type: external-cli\n  command: cat\n---\n",
    );

    for (options, expected) in [
        ("-i cut.png", "truncated or corrupt"),
        ("-i large.png", "the limit is 3750000"),
        (&"-i medium.png ".repeat(6), "split them into several runs"),
        ("-i wide.png", "65537x1 pixels"),
        ("-i shot.bmp", "PNG, JPEG, GIF or WebP"),
        ("-i shot.png -m groq/openai/gpt-oss-20b", "takes no images"),
        ("-i shot.png -a ./cat.md", "takes only text"),
    ] {
        env.run_shell(format!("sa-launch {options} task"))
            .assert_exit_code(2)
            .assert_error_line(expected);
    }
    assert!(env.get_model_server().get_requests().is_empty());
}

#[test]
fn text_with_image_signature_and_input_of_command_are_unchanged() {
    let env = TestEnvironment::new();
    write_image(&env);
    env.write_file("notes", "GIF89a is the signature of a GIF.\n");
    env.run_shell("sa-launch -w -m mock/echo -i notes task").assert_stdout_contains("signature of");
    env.run_shell("sa-launch -w -i shot.png --exec cmp - shot.png").assert_success();
}

#[test]
fn resume_without_message_sends_image_only_with_unsent_task() {
    let env = TestEnvironment::with_native_runner();
    write_image(&env);
    env.run_shell("sa-launch -w -n first --exec test -e fixed").assert_exit_code(1);
    env.run_shell("sa-launch -w -n run --after first --gate false -i shot.png task")
        .assert_exit_code(1);

    env.run_shell("touch fixed; sa-launch -w --resume first").assert_success();
    for _ in 0..2 {
        env.run_shell("sa-launch -w --resume run").assert_stderr_contains("(gate)");
        assert_eq!(count_sent_images(&env), 1);
    }
}
