//! Messages to an agent, and their receipts.

use super::*;

test_each_runner!(steers_follow_ups_and_continuations_are_delivered_in_order, |env| {
    env.write_file("a.txt", "alpha");
    let blocker_id = env.launch_run(["-j", "1", "--exec", "sleep", "999"]);
    let run_id = env.launch_run(["-o", "answer", "::barrier busy ::read a.txt ::repeat"]);
    env.run_command("sa-steer", [&run_id, "while queued"])
        .assert_success()
        .assert_stdout_eq("queued\n");
    assert_eq!(env.read_record(&run_id)["state"], "queued");
    env.run_command("sa-steer", ["--stop", &blocker_id]).assert_success();

    env.get_model_server().wait_for_barrier("busy");
    env.run_command("sa-steer", ["--follow-up", &run_id, "afterwards ::say third"])
        .assert_success();
    env.run_command("sa-steer", [&run_id, "meanwhile ::read a.txt ::barrier steered ::say second"])
        .assert_success();
    assert_eq!(list_receipt_states(env, &run_id)[1..], ["queued", "queued"]);
    env.get_model_server().open_barrier("busy");
    env.get_model_server().wait_for_barrier("steered");
    wait_until("the steer has its receipt", || list_receipt_states(env, &run_id)[2] == "delivered");
    assert_eq!(list_receipt_states(env, &run_id), ["delivered", "queued", "delivered"]);
    assert_eq!(count_in_user_messages(env, "afterwards"), 0);
    env.get_model_server().open_barrier("steered");
    env.run_command("sa-wait", [&run_id]).assert_success().assert_stdout_eq("third\n");
    assert!(
        env.get_model_server().get_last_request().get_assistant_texts().contains(&"second".into())
    );

    env.run_command("sa-steer", ["-w", &run_id, "once more ::say fourth"])
        .assert_success()
        .assert_stdout_eq("delivered\n");
    env.run_command("sa-wait", [&run_id]).assert_success().assert_stdout_eq("fourth\n");
    for text in ["while queued", "meanwhile", "afterwards", "once more"] {
        assert_eq!(
            count_in_user_messages(env, text),
            1,
            "{text}: {:?}",
            env.get_model_server().get_last_request()
        );
    }
    assert_eq!(list_receipt_states(env, &run_id), ["delivered"; 4]);
    assert_eq!(env.read_record(&run_id)["attempt"], 2);
    assert_eq!(env.read_file("answer").as_str(), "third\n");
});

/// Releases the run's final reply `round_count` times, and sends `burst_size` messages right after each.
fn steer_during_shutdown(env: &TestEnvironment, round_count: usize, burst_size: usize) {
    // The last message of a burst blocks at the next barrier. The others get an immediate reply.
    let format_message = |number: usize| match number % burst_size {
        0 => format!("<{number}> ::barrier ending-{} ::say {number}", number / burst_size),
        _ => format!("<{number}>"),
    };
    let run_id = env.launch_run([format_message(0)]);
    let message_count = round_count * burst_size;
    for round in 0..round_count {
        env.get_model_server().wait_for_barrier(&format!("ending-{round}"));
        env.get_model_server().open_barrier(&format!("ending-{round}"));
        // This is jitter, not synchronization: it spreads the messages over the stages of a run's shutdown.
        let delay_micros = round.pow(3) * 7 % 24_000 * (round % 4) / 3;
        std::thread::sleep(std::time::Duration::from_micros(delay_micros as u64));
        for number in 1..=burst_size {
            env.run_command("sa-steer", [&run_id, &format_message(round * burst_size + number)])
                .assert_success();
        }
    }
    env.get_model_server().open_barrier(&format!("ending-{round_count}"));
    env.run_command("sa-wait", [&run_id])
        .assert_success()
        .assert_stdout_eq(&format!("{message_count}\n"));
    let expected_messages: Vec<String> = (0..=message_count).map(format_message).collect();
    assert_eq!(
        env.get_model_server().get_last_request().get_user_texts(),
        expected_messages,
        "{}",
        read_run_log(env, &run_id)
    );
    assert_eq!(list_receipt_states(env, &run_id), vec!["delivered"; message_count]);
    // Each message also got exactly one reply.
    assert_eq!(env.get_model_server().get_requests().len(), message_count + 1);
}

test_each_runner!(
    steer_is_delivered_once_when_run_is_ending,
    [NativeOpenai, NativeAnthropic, Claude, Codex],
    |env| steer_during_shutdown(env, 12, 1)
);

test_each_runner!(each_of_200_steers_is_delivered_once_when_run_is_ending, [Pi], |env| {
    steer_during_shutdown(env, 40, 5);
});
