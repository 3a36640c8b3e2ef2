//! Ordinary builds and tests, which must work without any option.

use std::path::Path;

use super::*;

const PYTHON_TEST: &str = r#"
import concurrent.futures, http.server, threading, urllib.request
import package

def test_version():
    assert package.VERSION == "worktree"

def test_server(tmp_path):
    server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    assert urllib.request.urlopen(f"http://localhost:{server.server_port}/").status == 200

def test_processes():
    with concurrent.futures.ProcessPoolExecutor(1) as pool:
        assert pool.submit(abs, -1).result() == 1
"#;

const NODE_TEST: &str = r#"
import { createServer } from "node:http";
import { once } from "node:events";
import text from "dependency";
const server = createServer((request, response) => response.end(text)).listen(0, "127.0.0.1");
await once(server, "listening");
console.log(await (await fetch(`http://127.0.0.1:${server.address().port}/`)).text());
process.exit();
"#;

fn prepend_to_path(env: &mut TestEnvironment, directory: &Path) {
    let search_path = format!("{}:{}", directory.display(), env.get_variables()["PATH"].display());
    env.set_variable("PATH", search_path);
}

test_each_kernel!(pytest_tests_worktree_with_editable_install_of_checkout, |env| {
    if env.run_shell("python3 -c 'import pytest, venv'").exit_code != 0 {
        return skip_test("pytest");
    }
    env.write_file("src/package/__init__.py", "VERSION = 'checkout'\n");
    env.write_file("test_package.py", PYTHON_TEST);
    env.write_file(".gitignore", ".venv\n");
    env.init_repository();
    env.run_shell(
        "python3 -m venv --without-pip --system-site-packages .venv && \
         echo $PWD/src > $(echo .venv/lib/python*/site-packages)/__editable__.package.pth",
    )
    .assert_success();
    prepend_to_path(env, &env.resolve_path(".venv/bin"));

    let script = "sed -i s/checkout/worktree/ src/package/__init__.py";
    run_in_agent(env, &["--write", "--worktree", "--gate", "python -m pytest -q"], script);
});

test_each_kernel!(npm_test_runs_with_node_modules_and_loopback_server, |env| {
    if !env.add_program("node") || !env.require_programs(&["npm"]) {
        return;
    }
    env.write_file("package.json", r#"{"type": "module", "scripts": {"test": "node test.js"}}"#);
    env.write_file("node_modules/dependency/index.js", "module.exports = 'served';");
    env.write_file("test.js", NODE_TEST);
    env.write_file("~/.npmrc", format!("//registry.invalid/:_authToken={SECRET}\n"));
    run_sandboxed(env, &[], "npm test").assert_success().assert_stdout_contains("served");
});

test_each_kernel!(cargo_test_runs_with_toolchain_and_registry_in_home, |env| {
    let Some(cargo_home) = option_env!("CARGO_HOME") else { return skip_test("rustup") };
    let Some(rustup_home) = option_env!("RUSTUP_HOME") else { return skip_test("rustup") };
    env.set_variable("CARGO_HOME", cargo_home);
    env.set_variable("RUSTUP_HOME", rustup_home);
    prepend_to_path(env, &Path::new(cargo_home).join("bin"));
    // This workspace depends on cfg-if, so it is in the registry's cache.
    env.write_file("Cargo.toml", "package = {name = 'a', edition = '2024'}\ndependencies.cfg-if = '1'\nlib.doctest = false\n");
    env.write_file(
        "src/lib.rs",
        "#[test] fn bind_port() { std::net::TcpListener::bind(\"127.0.0.1:0\").unwrap(); }",
    );
    run_sandboxed(env, &[], "cargo test -q").assert_success().assert_stdout_contains("1 passed");
});

test_each_kernel!(make_runs_toolchain_in_home_without_credentials_beside_it, |env| {
    if !env.require_programs(&["make"]) {
        return;
    }
    env.write_file("~/tools/compiler/lib/runtime", "built\n");
    env.write_file("~/tools/compiler/bin/compile", "#!/bin/sh\ncat ~/tools/compiler/lib/runtime\n");
    for path in ["~/.cargo/credentials.toml", "~/.local/share/keyring", "~/.docker/config.json"] {
        env.write_file(path, SECRET);
    }
    env.run_shell(
        "chmod +x ~/tools/compiler/bin/compile && mkdir -p ~/.local/bin ~/.local/lib ~/.cargo/bin ~/.docker/bin && \
         ln -s ~/tools/compiler/bin/compile ~/.local/bin",
    )
    .assert_success();
    for directory in ["~/.local/bin", "~/.cargo/bin", "~/.docker/bin", "~"] {
        prepend_to_path(env, &env.resolve_path(directory));
    }
    env.write_file("Makefile", "all:\n\t@compile > output\n\t@cat output\n");

    let script =
        "make; cat ~/.cargo/credentials.toml ~/.local/share/keyring ~/.docker/config.json || true";
    run_sandboxed(env, &[], script).assert_success().assert_stdout_eq("built\n");
});
