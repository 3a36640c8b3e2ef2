//! Writes man/man*/ and completions/ from the tools' clap definitions and the topic pages in man/.

mod arguments;
mod completion;
mod help_text;
mod roff;
mod tool_page;
mod topic_page;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

use clap::Parser;
use sa_cli::{Error, Exit, Result, print_diagnostic};

use crate::roff::PageName;

// Defines `list_tools`; see build.rs.
include!(concat!(env!("OUT_DIR"), "/tools.rs"));

/// Regenerate the manual pages and shell completions
#[derive(Parser)]
#[command(name = "sa-manual")]
struct Args {
    /// Change nothing; fail if a generated file is out of date, missing or has no source
    #[arg(long)]
    check: bool,

    /// The checkout whose topic pages to read, and in which to write
    #[arg(long, value_name = "DIR", default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))]
    root: PathBuf,
}

/// The content of every generated file, by its path in the checkout.
type GeneratedFiles = BTreeMap<PathBuf, String>;

fn main() -> ExitCode {
    sa_cli::run_main(run_generator)
}

fn run_generator(args: Args) -> Result<Exit> {
    std::env::set_current_dir(&args.root).map_err(wrap_io_error("change to", &args.root))?;
    let expected_files = generate_files()?;
    let mut orphaned_paths = list_generated_paths();
    orphaned_paths.retain(|path| !expected_files.contains_key(path));
    let mut stale_files = expected_files;
    stale_files
        .retain(|path, content| !fs::read(path).is_ok_and(|actual| actual == content.as_bytes()));

    if args.check {
        for path in &orphaned_paths {
            print_diagnostic(format!("{} has no source; run `make man`", path.display()));
        }
        for path in stale_files.keys() {
            print_diagnostic(format!("{} is out of date; run `make man`", path.display()));
        }
        let is_current = orphaned_paths.is_empty() && stale_files.is_empty();
        return Ok(if is_current { Exit::Success } else { Exit::Failed });
    }

    for path in &orphaned_paths {
        fs::remove_file(path).map_err(wrap_io_error("remove", path))?;
    }
    for (path, content) in &stale_files {
        let directory = path.parent().expect("a generated path has a directory");
        fs::create_dir_all(directory).map_err(wrap_io_error("create", directory))?;
        fs::write(path, content).map_err(wrap_io_error("write", path))?;
    }
    Ok(Exit::Success)
}

fn generate_files() -> Result<GeneratedFiles> {
    let mut tools = list_tools();
    for tool in &mut tools {
        tool.build();
    }
    let topics: Vec<(PageName, PathBuf)> = list_directory("man")
        .filter_map(|path| Some((PageName::from_topic_file(path.file_name()?.to_str()?)?, path)))
        .collect();
    let mut all_pages: Vec<PageName> = tools.iter().map(PageName::from_tool).collect();
    all_pages.extend(topics.iter().map(|(name, _)| name.clone()));
    all_pages.sort();

    let mut files = GeneratedFiles::new();
    for tool in &tools {
        files.insert(
            PageName::from_tool(tool).get_path(),
            tool_page::render_tool_page(tool, &all_pages),
        );
        files.extend(completion::render_scripts(tool));
    }
    for (name, path) in topics {
        let source = fs::read_to_string(&path).map_err(wrap_io_error("read", &path))?;
        let Some(page) = topic_page::render_topic_page(&name, &source) else {
            let error = Error::new_usage(format!("the first line must be `# {name}: summary`"));
            return Err(error.with_context(path.display()));
        };
        if files.insert(name.get_path(), page).is_some() {
            let error = Error::new_usage(format!("{name} is already the page of a tool"));
            return Err(error.with_context(path.display()));
        }
    }
    Ok(files)
}

fn list_generated_paths() -> Vec<PathBuf> {
    let section_directories = (1..=9).map(|section| PathBuf::from(format!("man/man{section}")));
    section_directories.chain(list_directory("completions")).flat_map(list_directory).collect()
}

fn list_directory(directory: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn wrap_io_error(operation: &str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::from_io(format!("{operation} {}", path.display()), error)
}
