//! The state of the two views: the list of runs, and the page of one run.

use sa_cli::render::table::RunTable;
use sa_store::{Record, RunId};

use crate::reader::{RunList, RunPage};
use crate::text::WrappedText;

/// A table layout, and the screen width that it was computed for.
pub struct CachedTable {
    pub table: RunTable,
    pub width: usize,
}

#[derive(Default)]
pub struct ListView {
    pub runs: RunList,
    pub cached_table: Option<CachedTable>,
    /// The run that the cursor follows. Until it is set, the cursor stays on the first row.
    pub selected_id: Option<RunId>,
    pub cursor_index: usize,
    pub first_visible_index: usize,
}

impl ListView {
    pub fn set_runs(&mut self, runs: RunList) {
        let selected_index =
            runs.records.iter().position(|record| Some(record.id) == self.selected_id);
        let last_index = runs.records.len().saturating_sub(1);
        self.cursor_index = selected_index.unwrap_or(self.cursor_index.min(last_index));
        self.runs = runs;
        self.cached_table = None;
    }

    pub fn get_cursor_record(&self) -> Option<&Record> {
        self.runs.records.get(self.cursor_index)
    }

    pub fn move_cursor(&mut self, row_delta: isize) {
        let last_index = self.runs.records.len().saturating_sub(1);
        self.cursor_index = self.cursor_index.saturating_add_signed(row_delta).min(last_index);
        self.selected_id = self.get_cursor_record().map(|record| record.id);
    }

    /// Scrolls as little as possible so that the cursor is among `visible_row_count` rows.
    pub fn scroll_to_cursor(&mut self, visible_row_count: usize) {
        let max_first_index = self.runs.records.len().saturating_sub(visible_row_count);
        let min_first_index = (self.cursor_index + 1).saturating_sub(visible_row_count);
        self.first_visible_index =
            self.first_visible_index.min(max_first_index).clamp(min_first_index, self.cursor_index);
    }
}

#[derive(Clone, Copy)]
enum ScrollPosition {
    /// The index of the first visible line.
    Line(usize),
    /// The end of the page, even as the page grows.
    End,
}

pub struct PageView {
    pub run_id: RunId,
    pub record: Option<Record>,
    pub is_log_expanded: bool,
    pub fields: WrappedText,
    pub body: WrappedText,
    /// The largest valid index of the first visible line, as of the last frame.
    pub max_scroll_index: usize,
    scroll_position: ScrollPosition,
}

impl PageView {
    pub fn new(run_id: RunId, record: Option<Record>) -> Self {
        Self {
            run_id,
            record,
            is_log_expanded: false,
            fields: WrappedText::default(),
            body: WrappedText::default(),
            max_scroll_index: 0,
            scroll_position: ScrollPosition::Line(0),
        }
    }

    pub fn set_page(&mut self, page: RunPage) {
        self.record = page.record;
        self.fields.set_paragraphs(page.fields);
        self.body.set_paragraphs(page.body);
    }

    pub fn get_first_visible_index(&self) -> usize {
        match self.scroll_position {
            ScrollPosition::Line(index) => index.min(self.max_scroll_index),
            ScrollPosition::End => self.max_scroll_index,
        }
    }

    pub fn scroll_by(&mut self, line_delta: isize) {
        let index = self.get_first_visible_index().saturating_add_signed(line_delta);
        let is_at_end = line_delta >= 0 && index >= self.max_scroll_index;
        self.scroll_position =
            if is_at_end { ScrollPosition::End } else { ScrollPosition::Line(index) };
    }
}
