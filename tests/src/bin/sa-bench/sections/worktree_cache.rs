//! Runs that edit one file and build, with `--worktree-cache` and with a new git worktree each.

use std::path::Path;

use crate::context::BenchContext;
use crate::environment::BenchEnvironment;
use crate::measure::{ResourceUsage, sync_filesystem};
use crate::table::{TableRow, format_count};

const FILES_PER_DIRECTORY: usize = 100;
const C_FILE_COUNT: usize = 60;
const DEPENDENCY_COUNT: usize = 10;
const RUN_COUNT: usize = 24;
const PEER_NAME: &str = "`git worktree add` each";

const MAKEFILE: &str = "\
build/app: $(patsubst src/%.c,build/%.o,$(wildcard src/*.c))
\t$(CC) -shared -o $@ $^
build/%.o: src/%.c
\t@mkdir -p build
\t$(CC) -O2 -fPIC -c -o $@ $<
";

/// The peer does what a run does: it checks out, works, saves a patch and removes the files. Concurrent calls of
/// `git worktree add` can fail, so only the checkout is concurrent.
const PEER_SCRIPT: &str = r#"export SA_ITEM=$1; tree=$PWD/../trees/$1
flock .git git worktree add -q --no-checkout --detach "$tree"
(cd "$tree" && git reset -q --hard && sh -ec "$0" && git diff > "../$1.patch")
rm -rf "$tree""#;

pub struct BuildTool {
    name: &'static str,
    cache_directory: &'static str,
    write_project: fn(&BenchEnvironment),
    /// Edits the source file that `SA_ITEM` selects, and builds.
    script: &'static str,
}

pub const MAKE: BuildTool = BuildTool {
    name: "make",
    cache_directory: "build",
    write_project: write_c_project,
    script: "echo 'int edited;' >> src/$SA_ITEM.c; make -s",
};

pub const CARGO: BuildTool = BuildTool {
    name: "cargo",
    cache_directory: "target",
    write_project: write_rust_project,
    script: "echo 'pub struct Edited;' >> src/m$SA_ITEM.rs; cargo build -q --offline -j 1",
};

pub fn run_section(context: &BenchContext, tool: &BuildTool) {
    let run_count = context.select_by_mode(RUN_COUNT, 2);
    let file_count = context.select_by_mode(10_000, 100);
    let env = context.create_environment();
    (tool.write_project)(&env);
    for index in 0..file_count {
        env.write_file(
            format!("data/{}/{index}.txt", index / FILES_PER_DIRECTORY),
            format!("{index}\n"),
        );
    }
    env.write_file(".gitignore", format!("/{}/\nCargo.lock\n", tool.cache_directory));
    env.init_repository();

    let launch_command = format!(
        "sa-launch -w --each -j 2 --worktree --worktree-cache {} --exec sh -ec",
        tool.cache_directory
    );
    let cached_usage = measure_runs(&env, &launch_command, &[tool.script], run_count);
    let fresh_usage =
        measure_runs(&env, "xargs -n 1 -P 2 sh -ec", &[PEER_SCRIPT, tool.script], run_count);

    let label = format!(
        "{run_count} runs that edit and build with {}, `--worktree-cache`, {} files",
        tool.name,
        format_count(file_count)
    );
    TableRow::new(label, cached_usage.total_time)
        .with_peer(PEER_NAME, fresh_usage.total_time)
        .with_max_ratio(0.2)
        .print_row();
    TableRow::new("… CPU", cached_usage.cpu_time)
        .with_peer(PEER_NAME, fresh_usage.cpu_time)
        .print_row();
}

fn measure_runs(
    env: &BenchEnvironment,
    command_line: &str,
    arguments: &[&str],
    run_count: usize,
) -> ResourceUsage {
    let mut command = env.prepare_command(command_line).with_stdin_lines(0..run_count);
    for argument in arguments {
        command = command.with_arg(argument);
    }
    // The environment has neither the PATH nor the home directory in which rustup finds the toolchain.
    let cargo_directory = Path::new(env!("CARGO")).parent().unwrap();
    let search_path =
        format!("{}:{}", env.get_variables()["PATH"].display(), cargo_directory.display());
    sync_filesystem();
    command.with_variable("PATH", search_path).measure_usage()
}

fn write_c_project(env: &BenchEnvironment) {
    env.write_file("Makefile", MAKEFILE);
    for index in 0..C_FILE_COUNT {
        let source = format!(
            "#include <stdio.h>\nint print_{index}(int n) {{ return printf(\"%d\", n); }}\n"
        );
        env.write_file(format!("src/{index}.c"), source);
    }
}

/// The edited modules are in one crate, which depends on the others.
fn write_rust_project(env: &BenchEnvironment) {
    let format_package = |name: &str| format!("[package]\nname = \"{name}\"\nedition = \"2024\"\n");
    let mut manifest = format_package("app") + "[dependencies]\n";
    for index in 0..DEPENDENCY_COUNT {
        manifest += &format!("c{index} = {{ path = \"crates/c{index}\" }}\n");
        env.write_file(format!("crates/c{index}/Cargo.toml"), format_package(&format!("c{index}")));
        let source = "pub fn format_sorted(mut numbers: Vec<u32>) -> String { numbers.sort(); format!(\"{numbers:?}\") }\n";
        env.write_file(format!("crates/c{index}/src/lib.rs"), source);
    }
    env.write_file("Cargo.toml", manifest);

    let mut library = String::new();
    for index in 0..RUN_COUNT {
        library += &format!("pub mod m{index};\n");
        env.write_file(format!("src/m{index}.rs"), format!("pub const INDEX: usize = {index};\n"));
    }
    env.write_file("src/lib.rs", library);
}
