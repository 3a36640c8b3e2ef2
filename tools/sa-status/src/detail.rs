//! Prints the page, the JSON record or the task of one run.

use sa_cli::Result;
use sa_cli::render::json::RunDetail;
use sa_cli::render::style::Paragraph;
use sa_cli::render::{answer, log, sections};
use sa_store::{Record, Run, Timestamp};

use crate::printer::Printer;

const MAX_LOG_ENTRY_COUNT: usize = 40;
/// Larger than any agent's answer. sa-wait prints a command's output at any size.
const MAX_OUTPUT_BYTES: usize = 1 << 20;

pub fn print_page(printer: &mut Printer, run: &Run, record: &Record) -> Result<()> {
    let page_sections = [
        Ok(sections::render_fields(run, record, Timestamp::from_current_time())),
        sections::render_prompt(run, record),
        render_log_summary(run, record),
        sections::render_messages(run, record),
        sections::render_output(run, record, MAX_OUTPUT_BYTES),
    ];
    for section in page_sections {
        match section {
            Ok(paragraphs) => {
                for paragraph in &paragraphs {
                    printer.write_paragraph(paragraph)?;
                }
            }
            Err(error) => printer.report_error(&error),
        }
    }
    Ok(())
}

fn render_log_summary(run: &Run, record: &Record) -> Result<Vec<Paragraph>> {
    let mut entries = Vec::new();
    log::append_entries(&mut entries, run.get_log().create_reader().read_new_entries()?);
    Ok(sections::render_log(&entries, MAX_LOG_ENTRY_COUNT, |entry| {
        log::render_entry_summary(entry, record.created_at)
    }))
}

pub fn print_json_record(printer: &mut Printer, run: &Run, record: &Record) -> Result<()> {
    printer.stdout.write_json_line(&RunDetail::read_from_run(run, record)?)
}

pub fn print_task(printer: &mut Printer, run: &Run, record: &Record) -> Result<()> {
    printer.stdout.write_content(answer::read_latest_task(run, record)?.as_slice())
}
