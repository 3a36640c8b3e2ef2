//! Lays out a listing of runs as a table that fits the screen width.

use sa_store::{RunState, Timestamp};
use strum::VariantArray;

use super::quantity::{format_age, format_dollars, format_duration, format_tokens};
use super::record::{
    format_activity, format_agent_name, format_title, get_run_time, is_running_agent,
};
use super::style::{StyledText, TextStyle};
use super::tree::RunRow;
use super::width::{get_display_width, truncate_to_width};

const COLUMN_GAP_WIDTH: usize = 2;
const MAX_AGENT_WIDTH: usize = 16;
/// Optional columns are removed until each flexible column can have this width.
const MIN_FLEXIBLE_WIDTH: usize = 15;
/// The two least important columns are removed already if a flexible column would be narrower than this.
const PREFERRED_FLEXIBLE_WIDTH: usize = 24;

#[derive(Clone, Copy, PartialEq, VariantArray, strum::IntoStaticStr)]
#[strum(serialize_all = "UPPERCASE")]
enum Column {
    Id,
    State,
    Task,
    Agent,
    Age,
    Time,
    Tokens,
    Cost,
    Activity,
}

impl Column {
    /// The optional columns, least important first.
    const REMOVAL_ORDER: [Self; 6] =
        [Self::Age, Self::Agent, Self::Tokens, Self::Cost, Self::Time, Self::Activity];

    fn get_heading(self) -> &'static str {
        self.into()
    }

    /// Flexible columns share the width that the other columns leave.
    fn is_flexible(self) -> bool {
        matches!(self, Self::Task | Self::Activity)
    }

    fn is_right_aligned(self) -> bool {
        matches!(self, Self::Age | Self::Time | Self::Tokens | Self::Cost)
    }

    fn format_cell(self, row: &RunRow, now: Timestamp) -> String {
        let record = row.record;
        match self {
            Self::Id => record.id.to_string(),
            Self::State => record.state.to_string(),
            Self::Task => format!("{}{}", row.tree_prefix, format_title(record)),
            Self::Agent => truncate_to_width(&format_agent_name(record), MAX_AGENT_WIDTH).into(),
            Self::Age => format_age(now.duration_since(record.created_at)),
            Self::Time => get_run_time(record, now).map_or_default(format_duration),
            Self::Tokens => match record.usage.count_uncached_tokens() {
                0 => String::new(),
                token_count => format_tokens(token_count),
            },
            Self::Cost => record.usage.cost.map_or_default(format_dollars),
            Self::Activity => format_activity(record),
        }
    }

    fn get_cell_style(self, state: RunState) -> TextStyle {
        match self {
            Self::State => TextStyle::from_state(state),
            Self::Activity if state == RunState::Asking => TextStyle::from_state(state),
            Self::Age | Self::Activity => TextStyle::Dim,
            _ => TextStyle::Plain,
        }
    }
}

struct ColumnLayout {
    column: Column,
    width: usize,
}

/// The columns that have content and fit on the screen, with their widths.
pub struct RunTable {
    layouts: Vec<ColumnLayout>,
    now: Timestamp,
}

impl RunTable {
    pub fn new(rows: &[RunRow], screen_width: usize, now: Timestamp) -> Self {
        let mut layouts = measure_columns(rows, screen_width, now);
        for column in Column::REMOVAL_ORDER {
            let flexible_width = match column {
                Column::Age | Column::Agent => PREFERRED_FLEXIBLE_WIDTH,
                _ => MIN_FLEXIBLE_WIDTH,
            };
            if compute_table_width(&layouts, flexible_width) > screen_width {
                layouts.retain(|layout| layout.column != column);
            }
        }

        let max_flexible_width = (0..=screen_width)
            .rfind(|&flexible_width| compute_table_width(&layouts, flexible_width) <= screen_width)
            .unwrap_or(0);
        for layout in &mut layouts {
            if layout.column.is_flexible() {
                layout.width = layout.width.min(max_flexible_width);
            }
        }
        Self { layouts, now }
    }

    pub fn render_header(&self) -> Vec<StyledText> {
        self.render_line(|column| StyledText {
            style: TextStyle::Bold,
            text: column.get_heading().into(),
        })
    }

    /// Returns the cells of `row`, padded so that their concatenation is the line.
    pub fn render_row(&self, row: &RunRow) -> Vec<StyledText> {
        self.render_line(|column| StyledText {
            style: column.get_cell_style(row.record.state),
            text: column.format_cell(row, self.now),
        })
    }

    fn render_line(&self, render_cell: impl Fn(Column) -> StyledText) -> Vec<StyledText> {
        let mut cells = Vec::new();
        // Padding is deferred until text follows it, so that no line has trailing spaces.
        let mut pending_padding = 0;
        for layout in &self.layouts {
            let cell = render_cell(layout.column);
            let text = truncate_to_width(&cell.text, layout.width);
            let padding = layout.width.saturating_sub(get_display_width(&text));
            let left_padding = if layout.column.is_right_aligned() { padding } else { 0 };

            pending_padding += left_padding;
            if !text.is_empty() {
                cells.push(StyledText {
                    style: cell.style,
                    text: " ".repeat(pending_padding) + &text,
                });
                pending_padding = 0;
            }
            pending_padding += padding - left_padding + COLUMN_GAP_WIDTH;
        }
        cells
    }
}

/// Returns each column that has content, with the width that it needs to avoid truncation.
fn measure_columns(rows: &[RunRow], screen_width: usize, now: Timestamp) -> Vec<ColumnLayout> {
    let mut layouts = Vec::new();
    for &column in Column::VARIANTS {
        // A running agent's activity changes every second, and must not shift the other columns.
        if column == Column::Activity && rows.iter().any(|row| is_running_agent(row.record)) {
            layouts.push(ColumnLayout { column, width: screen_width });
            continue;
        }

        let cell_widths = rows.iter().map(|row| get_display_width(&column.format_cell(row, now)));
        let content_width = cell_widths.max().unwrap_or(0);
        if content_width > 0 {
            layouts.push(ColumnLayout {
                column,
                width: content_width.max(column.get_heading().len()),
            });
        }
    }
    layouts
}

/// Returns the width of the table if no flexible column is wider than `max_flexible_width`.
fn compute_table_width(layouts: &[ColumnLayout], max_flexible_width: usize) -> usize {
    let mut table_width = layouts.len().saturating_sub(1) * COLUMN_GAP_WIDTH;
    for layout in layouts {
        if layout.column.is_flexible() {
            table_width += layout.width.min(max_flexible_width);
        } else {
            table_width += layout.width;
        }
    }
    table_width
}
