//! The agents that make and ninja rerun after one source file changes, with and without `--depfile`.

use std::fs::File;
use std::time::SystemTime;

use sa_tests::Runner;

use crate::context::BenchContext;
use crate::environment::BenchEnvironment;
use crate::table::{Quantity, TableRow};

/// Target N reads source N modulo this number, and source 0 changes.
const SOURCE_COUNT: usize = 10;
const LAUNCH_COMMAND: &str = "sa-launch -w";

pub fn run_section(context: &BenchContext) {
    let target_count = context.select_by_mode(200, 20);
    let expected_indexes: Vec<usize> = (0..target_count).step_by(SOURCE_COUNT).collect();

    let static_recipe = format!("$(wildcard src/*)\n\t{LAUNCH_COMMAND} -o $@ < $<");
    let static_indexes = list_rebuilt_targets(context, target_count, "make -j4", |env| {
        write_makefile(env, &static_recipe);
    });
    let depfile_recipe = format!("\n\t{LAUNCH_COMMAND} -o $@ --depfile $@.d < $<");
    let make_indexes = list_rebuilt_targets(context, target_count, "make -j4", |env| {
        write_makefile(env, &depfile_recipe);
    });
    let ninja_indexes = list_rebuilt_targets(context, target_count, "ninja -j4", |env| {
        write_ninja_file(env, target_count);
    });

    let to_count = |indexes: &[usize]| Quantity::Count(indexes.len() as u64);
    for (label, indexes) in [
        (
            format!("Agents that make reruns, of {target_count}, after one file changes"),
            make_indexes,
        ),
        ("… that ninja reruns".to_owned(), ninja_indexes),
    ] {
        assert_eq!(indexes, expected_indexes, "{label}");
        TableRow::new(label, to_count(&indexes))
            .with_peer("make, depending on every source", to_count(&static_indexes))
            .with_max_value(to_count(&expected_indexes))
            .print_row();
    }
}

/// Builds all targets, changes source 0, and returns the indexes of the targets that the next build writes.
fn list_rebuilt_targets(
    context: &BenchContext,
    target_count: usize,
    build_command: &str,
    write_build_file: impl FnOnce(&BenchEnvironment),
) -> Vec<usize> {
    let env = context.create_agent_environment(Runner::NativeOpenai);
    for index in 0..SOURCE_COUNT {
        env.write_file(format!("src/{index}"), "original");
    }
    for index in 0..target_count {
        env.write_file(
            format!("tasks/{index}"),
            format!("::read src/{} ::result", index % SOURCE_COUNT),
        );
    }
    write_build_file(&env);
    env.prepare_command(build_command).measure_usage();

    // The kernel's clock for files is coarser than the launch times that the targets have.
    let changed_at = SystemTime::now();
    File::open(env.write_file("src/0", "changed")).unwrap().set_modified(changed_at).unwrap();
    env.prepare_command(build_command).measure_usage();

    let rebuilt_indexes: Vec<usize> = (0..target_count)
        .filter(|index| {
            let metadata = env.resolve_path(format!("out/{index}.md")).metadata().unwrap();
            metadata.modified().unwrap() >= changed_at
        })
        .collect();
    env.assert_run_count("completed", target_count + rebuilt_indexes.len());
    rebuilt_indexes
}

/// `recipe` starts with the prerequisites that each target has besides its task.
fn write_makefile(env: &BenchEnvironment, recipe: &str) {
    env.write_file(
        "Makefile",
        format!(
            "all: $(patsubst tasks/%,out/%.md,$(wildcard tasks/*))\n\
             out/%.md: tasks/% {recipe}\n\
             -include $(wildcard out/*.d)\n"
        ),
    );
}

fn write_ninja_file(env: &BenchEnvironment, target_count: usize) {
    let mut content = format!(
        "rule agent\n command = {LAUNCH_COMMAND} -o $out --depfile $out.d < $in\n depfile = $out.d\n deps = gcc\n"
    );
    for index in 0..target_count {
        content += &format!("build out/{index}.md: agent tasks/{index}\n");
    }
    env.write_file("build.ninja", content);
}
