//! `-o` on a file that a rename cannot replace.

use super::*;

#[test]
fn output_keeps_hard_link() {
    let env = TestEnvironment::new();
    env.write_file("out", "a longer, older answer\n");
    env.run_shell("ln out link && sa-launch -w -o out --exec echo new && cat link && ls -A")
        .assert_success()
        .assert_stdout_eq("new\nlink\nout\n");
}

#[test]
fn output_overwrites_bind_mount_unless_it_is_read_only() {
    let env = TestEnvironment::new();
    if env.run_shell("unshare -rm true").exit_code != 0 {
        return skip_test("unshare");
    }
    let launch_with_mounts = |mount_script: &str| {
        env.write_file("host", "a longer, older answer\n");
        env.write_file("volume/out", "");
        let script = format!("{mount_script} && sa-launch -w -o volume/out --exec echo new");
        env.run_command("unshare", ["-rm", "sh", "-c", &script])
    };

    launch_with_mounts("mount -o bind,ro host volume/out")
        .assert_exit_code(2)
        .assert_error_line("not writable");
    for mount_script in [
        "mount -o bind host volume/out",
        "mount -o bind,ro volume volume && mount -o bind host volume/out",
    ] {
        launch_with_mounts(mount_script).assert_success();
        assert_eq!(env.read_file("host"), "new\n");
    }
}
