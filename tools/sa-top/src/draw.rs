//! Draws a frame: a header, the list or the page of one run, and a footer with the available keys.

use ratatui_core::layout::Rect;
use ratatui_core::style::Modifier;
use ratatui_core::terminal::Frame;
use ratatui_core::text::Line;
use sa_cli::render::quantity::{format_dollars, format_tokens};
use sa_cli::render::record::{count_by_state, format_activity, format_title};
use sa_cli::render::style::{Paragraph, StyledText, TextStyle};
use sa_cli::render::table::RunTable;
use sa_cli::render::tree::RunRow;
use sa_cli::render::width::truncate_to_width;
use sa_cli::terminal::{to_single_line, truncate_line};
use sa_model::Usage;
use sa_store::Timestamp;

use crate::action::{ActionKind, RunAction};
use crate::app::App;
use crate::reader::RunList;
use crate::text::{Lines, build_span, wrap_paragraph};
use crate::view::{CachedTable, ListView, PageView};

/// A title line and a blank line.
const HEADER_HEIGHT: usize = 2;
const MAX_INPUT_HEIGHT: usize = 6;
const MAX_STATUS_HEIGHT: usize = 3;
const MAX_LABEL_CHARS: usize = 40;

/// A key, and the description of what it does.
type KeyHint = (&'static str, &'static str);

pub fn draw_app(frame: &mut Frame, app: &mut App) {
    let area = frame.area();
    let width = usize::from(area.width);
    let footer = render_footer(app, width);
    let height = usize::from(area.height).saturating_sub(footer.len());
    app.page_step = height.saturating_sub(HEADER_HEIGHT + 1).max(1);

    let mut lines = match &mut app.page {
        Some(page) => render_page(page, width, height),
        None => render_list(&mut app.list, width, height),
    };
    lines.resize(height, Line::default());
    lines.extend(footer);
    for (line, y) in lines.iter().zip(0..area.height) {
        frame.render_widget(line, Rect { y, height: 1, ..area });
    }
}

fn join_cells(cells: Vec<StyledText>) -> Line<'static> {
    cells.into_iter().map(|cell| build_span(cell.style, cell.text)).collect()
}

fn build_row(runs: &RunList, index: usize) -> RunRow<'_> {
    RunRow { record: &runs.records[index], tree_prefix: runs.tree_prefixes[index].clone() }
}

fn render_list(list: &mut ListView, width: usize, height: usize) -> Lines {
    let mut lines = vec![render_totals(&list.runs, width), Line::default()];
    let run_count = list.runs.records.len();
    if run_count == 0 {
        lines.push(build_span(TextStyle::Dim, "No runs to show. New ones appear here.").into());
        return lines;
    }

    let visible_row_count = height.saturating_sub(HEADER_HEIGHT + 1).max(1);
    list.scroll_to_cursor(visible_row_count);
    list.cached_table.take_if(|cached| cached.width != width);
    let CachedTable { table, .. } = list.cached_table.get_or_insert_with(|| {
        let rows: Vec<RunRow> = (0..run_count).map(|index| build_row(&list.runs, index)).collect();
        CachedTable { table: RunTable::new(&rows, width, Timestamp::from_current_time()), width }
    });

    lines.push(join_cells(table.render_header()));
    for index in (list.first_visible_index..run_count).take(visible_row_count) {
        let cells = table.render_row(&build_row(&list.runs, index));
        if index == list.cursor_index {
            // The cells' colors are dropped, because in reverse video each would be a different background.
            let text: String = cells.into_iter().map(|cell| cell.text).collect();
            lines.push(Line::styled(text, Modifier::REVERSED));
        } else {
            lines.push(join_cells(cells));
        }
    }
    lines
}

fn render_totals(runs: &RunList, width: usize) -> Line<'static> {
    let mut line = Line::from(build_span(TextStyle::Bold, "sa-top"));
    for (state, count) in count_by_state(&runs.records) {
        line.push_span(build_span(TextStyle::from_state(state), format!("  {count} {state}")));
    }
    if !runs.read_errors.is_empty() {
        line.push_span(build_span(
            TextStyle::Error,
            format!("  {} unreadable", runs.read_errors.len()),
        ));
    }

    let usage: Usage = runs.records.iter().map(|record| record.usage).sum();
    if let Some(cost) = usage.cost {
        line.push_span(format!("  {}", format_dollars(cost)));
    }
    if usage.count_uncached_tokens() > 0 {
        line.push_span(format!("  {} tokens", format_tokens(usage.count_uncached_tokens())));
    }

    // A truncated number would be misread, so whole spans are dropped.
    while line.width() > width {
        line.spans.pop();
    }
    line
}

fn render_page(page: &mut PageView, width: usize, height: usize) -> Lines {
    let mut title_line = Line::from(build_span(TextStyle::Bold, page.run_id.to_string()));
    if let Some(record) = &page.record {
        title_line.push_span(build_span(
            TextStyle::from_state(record.state),
            format!("  {}  ", record.state),
        ));
        let title_width = width.saturating_sub(title_line.width());
        title_line.push_span(truncate_to_width(&format_title(record), title_width).into_owned());
    }

    let visible_line_count = height.saturating_sub(HEADER_HEIGHT);
    let line_count = page.fields.get_lines(width).len() + page.body.get_lines(width).len();
    page.max_scroll_index = line_count.saturating_sub(visible_line_count);
    let first_visible_index = page.get_first_visible_index();
    let content = page.fields.get_lines(width).iter().chain(page.body.get_lines(width));

    let mut lines = vec![title_line, Line::default()];
    lines.extend(content.skip(first_visible_index).take(visible_line_count).cloned());
    lines
}

fn render_footer(app: &App, width: usize) -> Lines {
    let mut lines = vec![Line::default()];
    if let Some(status) = get_status_text(app) {
        let paragraph = Paragraph::new(TextStyle::Plain, "", &to_single_line(&status.text));
        for line in wrap_paragraph(&paragraph, width).into_iter().take(MAX_STATUS_HEIGHT) {
            lines.push(build_span(status.style, line.to_string()).into());
        }
    }
    if let Some(action) = &app.pending_action {
        lines.extend(render_action_prompt(action, width));
    }

    let mut hint_line = Line::default();
    for (key, description) in list_key_hints(app) {
        hint_line.push_span(build_span(TextStyle::Bold, key));
        hint_line.push_span(build_span(TextStyle::Dim, format!(" {description}   ")));
    }
    lines.push(hint_line);
    lines
}

/// Returns the notice, or else the current run's activity, which the table may truncate, or else a read error.
fn get_status_text(app: &App) -> Option<StyledText> {
    if app.notice.is_some() {
        return app.notice.clone();
    }
    let is_list_visible = app.page.is_none();
    if let Some(record) = app.get_current_record()
        && (is_list_visible || record.question.is_some())
    {
        let text = format_activity(record);
        if !text.is_empty() {
            return Some(StyledText { style: TextStyle::from_state(record.state), text });
        }
    }
    if is_list_visible && let Some(error) = app.list.runs.read_errors.first() {
        return Some(StyledText { style: TextStyle::Error, text: error.to_string() });
    }
    None
}

fn render_action_prompt(action: &RunAction, width: usize) -> Lines {
    let run_label = truncate_line(&action.run_label, MAX_LABEL_CHARS);
    let prompt = match action.kind {
        ActionKind::Steer => format!("Message for {run_label}:"),
        ActionKind::Reply => format!("Reply to {run_label}:"),
        ActionKind::Stop => format!("Stop {run_label} and its descendants?"),
    };
    let mut lines = vec![build_span(TextStyle::Bold, prompt).into()];
    if action.kind != ActionKind::Stop {
        let input = Paragraph::new(TextStyle::Bold, "> ", &format!("{}█", action.text));
        let mut input_lines = wrap_paragraph(&input, width);
        lines.extend(input_lines.split_off(input_lines.len().saturating_sub(MAX_INPUT_HEIGHT)));
    }
    lines
}

/// Returns the keys that have an effect in the current state.
fn list_key_hints(app: &App) -> Vec<KeyHint> {
    match &app.pending_action {
        Some(action) if action.kind == ActionKind::Stop => {
            return vec![("y", "stop"), ("n", "cancel")];
        }
        Some(_) => return vec![("enter", "send"), ("esc", "cancel")],
        None => {}
    }

    let mut hints = match &app.page {
        Some(page) => {
            let tab_description = if page.is_log_expanded { "collapse" } else { "expand" };
            vec![("↑↓", "scroll"), ("tab", tab_description), ("esc", "back")]
        }
        None => vec![("↑↓", "move"), ("enter", "open")],
    };
    let action_hints = [
        (ActionKind::Steer, ("s", "steer")),
        (ActionKind::Reply, ("r", "reply")),
        (ActionKind::Stop, ("x", "stop")),
    ];
    for (kind, hint) in action_hints {
        if app.get_current_record().is_some_and(|record| kind.is_applicable_to(record)) {
            hints.push(hint);
        }
    }
    hints.push(("q", "quit"));
    hints
}
