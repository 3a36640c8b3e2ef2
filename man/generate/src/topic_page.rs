//! Renders a topic page from Markdown.

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use crate::roff::{PageName, RoffWriter, escape_text, format_italic};

/// The maximum width of a table, for a terminal with 80 columns.
const MAX_TABLE_WIDTH: usize = 70;
/// The maximum number of lines in a cell.
const MAX_CELL_LINES: usize = 4;

/// Returns `None` unless `source` starts with `# NAME(SECTION): summary`.
pub fn render_topic_page(name: &PageName, source: &str) -> Option<String> {
    let (title, body) = source.split_once('\n')?;
    let summary = title.strip_prefix(&format!("# {name}: "))?.replace('`', "");
    let mut page =
        PageRenderer { roff: RoffWriter::new(name, summary.trim()), events: parse_markdown(body) };
    if !body.trim_start().starts_with("## ") {
        page.roff.start_section("Description");
    }
    page.render_blocks();
    Some(page.roff.into_markup())
}

fn parse_markdown(body: &str) -> std::iter::Peekable<Parser<'_>> {
    Parser::new_ext(body, Options::ENABLE_TABLES).peekable()
}

struct PageRenderer<'a> {
    roff: RoffWriter,
    events: std::iter::Peekable<Parser<'a>>,
}

/// A sequence of inline elements, as markup and as plain text.
#[derive(Default)]
struct Span {
    markup: String,
    text: String,
}

impl PageRenderer<'_> {
    /// Renders blocks, up to and including the end event of their container.
    fn render_blocks(&mut self) {
        while let Some(event) = self.events.next() {
            match event {
                Event::End(_) => return,
                Event::Start(Tag::Heading {
                    level: HeadingLevel::H1 | HeadingLevel::H2, ..
                }) => {
                    let title = self.read_element().text;
                    self.roff.start_section(&title);
                }
                Event::Start(Tag::Heading { .. }) => {
                    let title = self.read_element().text;
                    self.roff.start_subsection(&title);
                }
                Event::Start(Tag::Paragraph) => {
                    let markup = self.read_element().markup;
                    self.roff.start_paragraph();
                    self.roff.write_line(&markup);
                }
                Event::Start(Tag::CodeBlock(_)) => {
                    let code = self.read_element().text;
                    self.roff.start_paragraph();
                    self.roff.write_example(code.lines());
                }
                Event::Start(Tag::List(first)) => self.render_list(first),
                Event::Start(Tag::Table(_)) => self.render_table(),
                Event::Start(Tag::BlockQuote(_)) => self.render_indented(4),
                // Comments and other raw HTML are skipped.
                Event::Start(Tag::HtmlBlock) => {
                    self.read_element();
                }
                // A tight list item has text after a block with no paragraph around it.
                Event::Text(text) | Event::Code(text) => {
                    self.roff.write_line(&escape_text(text.trim()))
                }
                _ => {}
            }
        }
    }

    fn render_indented(&mut self, columns: usize) {
        self.roff.start_indent(columns);
        self.render_blocks();
        self.roff.write_request("RE");
    }

    fn render_list(&mut self, first: Option<u64>) {
        let mut numbers = first.map(|first| first..);
        while let Some(Event::Start(Tag::Item)) = self.events.next() {
            let (marker, columns) = match numbers.as_mut().and_then(Iterator::next) {
                Some(number) => (format!("{number}."), 4),
                None => (r"\(bu".to_owned(), 2),
            };
            self.roff.write_request(&format!("IP {marker} {columns}"));
            let is_loose = self.events.next_if_eq(&Event::Start(Tag::Paragraph)).is_some();
            let first_span = if is_loose { self.read_element() } else { self.read_span() };
            self.roff.write_line(&first_span.markup);
            if self.events.next_if_eq(&Event::End(TagEnd::Item)).is_none() {
                self.render_indented(columns);
            }
        }
    }

    fn render_table(&mut self) {
        let mut rows = Vec::new();
        while let Some(Event::Start(_row)) = self.events.next() {
            let mut cells = Vec::new();
            while let Some(Event::Start(_cell)) = self.events.next() {
                cells.push(self.read_element());
            }
            rows.push(cells);
        }
        match fit_column_widths(&rows) {
            Some(widths) => self.render_grid(&rows, &widths),
            None => self.render_rows_as_list(&rows),
        }
    }

    fn render_grid(&mut self, rows: &[Vec<Span>], widths: &[usize]) {
        let format_columns = |font: &str| {
            // The 2 is the width of the gap between columns.
            widths.iter().map(|width| format!("l{font}w({width}n)")).collect::<Vec<_>>().join("2 ")
        };
        self.roff.start_paragraph();
        // Without `.ne`, groff can put a page break inside the table, even on a terminal, and print a warning.
        self.roff.write_request(&format!("ne {}", rows.len() * (MAX_CELL_LINES + 1)));
        self.roff.write_request("TS");
        self.roff.write_line(&format_columns("B"));
        self.roff.write_line(&(format_columns("") + "."));
        for (index, row) in rows.iter().enumerate() {
            // `\&` prevents tbl from parsing a cell such as `_` or `.git` as a command.
            let cells = row.iter().zip(widths).map(|(cell, &width)| {
                if cell.text.chars().count() > width {
                    format!("T{{\n\\&{}\nT}}", cell.markup)
                } else {
                    format!("\\&{}", cell.markup)
                }
            });
            self.roff.write_line(&cells.collect::<Vec<_>>().join("\t"));
            if index == 0 {
                self.roff.write_line("_");
            }
        }
        self.roff.write_request("TE");
        self.roff.write_request("sp");
    }

    /// Renders each row as a tag (its first cell and its one-word cells), with the other cells indented below.
    fn render_rows_as_list(&mut self, rows: &[Vec<Span>]) {
        let header = &rows[0];
        let body = &rows[1..];
        let (short_columns, long_columns): (Vec<_>, Vec<_>) = (1..header.len())
            .partition(|&column| body.iter().all(|row| !row[column].text.contains(' ')));
        for row in body {
            let is_nonempty = |column: &&usize| !row[**column].text.is_empty();
            let format_labelled = |&column: &usize| {
                format!("{}: {}", format_italic(&header[column].text), row[column].markup)
            };
            let annotations: String = short_columns
                .iter()
                .filter(is_nonempty)
                .map(|column| format!("  ({})", format_labelled(column)))
                .collect();
            self.roff.start_tagged_paragraph(&format!(r"\&{}{annotations}", row[0].markup));
            for (index, column) in long_columns.iter().filter(is_nonempty).enumerate() {
                if index > 0 {
                    self.roff.write_request("br");
                }
                match long_columns.len() {
                    1 => self.roff.write_line(&row[*column].markup),
                    _ => self.roff.write_line(&format_labelled(column)),
                }
            }
        }
    }

    /// Reads the content and the end event of an element whose start event has been read.
    fn read_element(&mut self) -> Span {
        let span = self.read_span();
        self.events.next();
        span
    }

    /// Reads inline elements, up to the next start or end of a block.
    fn read_span(&mut self) -> Span {
        let mut span = Span::default();
        let mut fonts = vec!['R'];
        let mut links = Vec::new();
        while let Some(event) = self.events.next_if(is_inline) {
            let outer_font = fonts[fonts.len() - 1];
            match event {
                Event::Text(text) | Event::InlineHtml(text) | Event::Html(text) => {
                    span.push_text(&text)
                }
                Event::Code(code) => {
                    span.markup += r"\fB";
                    span.push_text(&code);
                    span.markup += &format!(r"\f{outer_font}");
                }
                Event::Start(Tag::Strong) => fonts.push('B'),
                Event::Start(Tag::Emphasis) => fonts.push('I'),
                Event::End(TagEnd::Strong | TagEnd::Emphasis) => _ = fonts.pop(),
                Event::Start(Tag::Link { dest_url, .. }) => links.push((dest_url, span.text.len())),
                Event::End(TagEnd::Link) => {
                    let (url, start) = links.pop().expect("each link end has a start");
                    if let Some(target) = format_link_target(&url, &span.text[start..]) {
                        span.push_text(&format!(" ({target})"));
                    }
                }
                Event::SoftBreak | Event::HardBreak => span.push_text(" "),
                _ => {}
            }
            if let Some(font) = fonts.last().filter(|font| **font != outer_font) {
                span.markup += &format!(r"\f{font}");
            }
        }
        span
    }
}

impl Span {
    fn push_text(&mut self, text: &str) {
        self.markup += &escape_text(text);
        self.text += &text.replace('…', "...");
    }
}

fn is_inline(event: &Event) -> bool {
    let end = match event {
        Event::Start(tag) => tag.to_end(),
        Event::End(end) => *end,
        other => return *other != Event::Rule,
    };
    matches!(end, TagEnd::Strong | TagEnd::Emphasis | TagEnd::Link | TagEnd::Image)
}

/// Returns the target of a link, unless `text` already names it.
fn format_link_target(url: &str, text: &str) -> Option<String> {
    let target = match PageName::from_topic_file(url.split('#').next()?) {
        _ if url.contains("://") => url.to_owned(),
        Some(page) if !text.contains(&page.name) => page.to_string(),
        _ => return None,
    };
    (target != text).then_some(target)
}

/// Narrows the measure_column columns until the table fits. Returns `None` if a cell would then need too many
/// lines, in which case the table is rendered as a list.
fn fit_column_widths(rows: &[Vec<Span>]) -> Option<Vec<usize>> {
    let max_lines = if rows[0].len() == 2 { 2 } else { MAX_CELL_LINES };
    let columns = 0..rows[0].len();
    let measure_column = |column: usize, measure: fn(&str) -> usize| {
        rows.iter().map(|row| measure(&row[column].text)).max().unwrap_or(0).max(1)
    };
    let measure_text = |text: &str| text.chars().count();
    let measure_longest_word =
        |text: &str| text.split(' ').map(|word| word.chars().count()).max().unwrap_or(0);
    let min_widths: Vec<_> = (columns.clone())
        .map(|column| {
            measure_column(column, measure_longest_word)
                .max(measure_column(column, measure_text).div_ceil(max_lines))
        })
        .collect();
    let mut widths: Vec<_> =
        columns.clone().map(|column| measure_column(column, measure_text)).collect();
    while widths.iter().map(|width| width + 2).sum::<usize>() > MAX_TABLE_WIDTH + 2 {
        let shrinkable_columns =
            columns.clone().filter(|&column| widths[column] > min_widths[column]);
        let column = shrinkable_columns.max_by_key(|&column| widths[column])?;
        widths[column] -= 1;
    }
    Some(widths)
}
