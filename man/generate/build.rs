//! Generates `list_tools`, which returns the clap definition in each tool's `src/args.rs`.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

const TOOLS_DIRECTORY: &str = "../../tools";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut args_paths = Vec::new();
    for entry in fs::read_dir(Path::new(TOOLS_DIRECTORY).canonicalize()?)? {
        let args_path = entry?.path().join("src/args.rs");
        if args_path.exists() {
            args_paths.push(args_path);
        }
    }
    args_paths.sort();
    println!("cargo::rerun-if-changed={TOOLS_DIRECTORY}");

    let mut code = String::new();
    let mut commands = String::new();
    for (index, path) in args_paths.iter().enumerate() {
        writeln!(code, "#[allow(dead_code, unused_imports)] #[path = {path:?}] mod tool{index};")?;
        write!(commands, "<tool{index}::Args as clap::CommandFactory>::command(),")?;
    }
    writeln!(code, "fn list_tools() -> Vec<clap::Command> {{ vec![{commands}] }}")?;

    // A build script has no access to `sa_os::environment`.
    #[allow(clippy::disallowed_methods)]
    let output_directory = PathBuf::from(env::var("OUT_DIR")?);
    Ok(fs::write(output_directory.join("tools.rs"), code)?)
}
