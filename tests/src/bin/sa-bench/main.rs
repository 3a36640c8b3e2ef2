//! Measures the tools and their peers, and prints a Markdown table. sa-benchmark(7) describes the method.

mod agent_group;
mod command;
mod context;
mod environment;
mod machine;
mod measure;
mod procfs;
mod sampling;
mod sections;
mod table;
mod task_spooler;
mod watchdog;

use std::io::Write;
use std::panic::catch_unwind;
use std::process::ExitCode;
use std::time::Instant;

use clap::{Parser, ValueEnum};

use crate::context::{BenchContext, BenchMode};
use crate::sections::Section;

/// Measure the sa tools and their peers
///
/// SA_TEST_BIN names the directory of the tools. The exit status is 1 if a section failed; a missed
/// goal is reported only in the table.
#[derive(Parser)]
#[command(name = "sa-bench")]
struct Args {
    /// The sections to run [default: all]
    #[arg(value_name = "SECTION")]
    sections: Vec<Section>,
    /// Use small inputs, to check that the benchmark works
    #[arg(long)]
    quick: bool,
    /// For the memory section: run this shell command, then print the peak RSS of its largest process
    #[arg(long, hide = true, exclusive = true)]
    peak_of: Option<String>,
}

fn main() -> ExitCode {
    let args = Args::parse();
    measure::enable_subreaper();
    if let Some(script) = &args.peak_of {
        return sections::print_peak_rss(script);
    }

    sa_os::resources::raise_file_limit();
    let mode = if args.quick { BenchMode::Quick } else { BenchMode::Full };
    let context = BenchContext::new(mode);
    table::print_header(&machine::describe_machine(mode));

    let sections =
        if args.sections.is_empty() { Section::value_variants() } else { &args.sections };
    let mut has_failure = false;
    let mut section_durations = Vec::new();
    for section in sections {
        if context.is_cancelled() {
            break;
        }

        let name = section.to_possible_value().expect("no section is hidden").get_name().to_owned();
        let started_at = Instant::now();
        table::print_heading(&name);
        if catch_unwind(|| section.run_benchmarks(&context)).is_err() {
            table::print_heading(&format!("{name} FAILED"));
            has_failure = true;
        }
        measure::sync_filesystem();
        section_durations.push(format!("{name} {} s", started_at.elapsed().as_secs()));
    }

    let _ = std::fs::remove_dir_all(environment::get_trash_directory());
    let _ = writeln!(std::io::stderr(), "\nsa-bench: {}", section_durations.join(", "));
    if has_failure || context.is_cancelled() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
