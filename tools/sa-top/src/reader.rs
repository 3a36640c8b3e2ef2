//! The thread that reads the store.
//!
//! It polls on a timer, because a supervisor sends a wakeup only when its run changes state, while elapsed time,
//! tokens and activity change continuously.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt::Display;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use sa_cli::render::style::{Paragraph, TextStyle};
use sa_cli::render::{log, sections, tree};
use sa_runs::select::RunFilter;
use sa_store::{JsonlReader, LogEntry, Record, Run, RunId, RunState, Store, StoreError, Timestamp};

const RECENT_RUN_COUNT: usize = 100;
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(500);
/// The pause after a read is at least this multiple of the read's duration, which bounds the CPU use.
const IDLE_TIME_FACTOR: u32 = 4;
const MAX_LOG_ENTRY_COUNT: usize = 1000;
const MAX_OUTPUT_BYTES: usize = 256 << 10;

/// The view that is on the screen.
#[derive(Clone, Copy)]
pub enum ReadRequest {
    List,
    Page { run_id: RunId, is_log_expanded: bool },
}

pub enum StoreUpdate {
    List(RunList),
    Page(Box<RunPage>),
}

#[derive(Default)]
pub struct RunList {
    /// In display order.
    pub records: Vec<Record>,
    /// The tree prefix of each record.
    pub tree_prefixes: Vec<String>,
    pub read_errors: Vec<StoreError>,
}

pub struct RunPage {
    pub run_id: RunId,
    /// `None` if the record is unreadable, in which case `fields` contains the error.
    pub record: Option<Record>,
    pub fields: Vec<Paragraph>,
    pub body: Vec<Paragraph>,
}

/// Starts the thread. It repeats the latest request, and serves a new one immediately.
pub fn spawn_reader(
    store: Store,
    filter: RunFilter,
    on_update: impl Fn(StoreUpdate) + Send + 'static,
) -> Sender<ReadRequest> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut request = ReadRequest::List;
        let mut page_reader: Option<PageReader> = None;
        loop {
            let started_at = Instant::now();
            on_update(match request {
                ReadRequest::List => StoreUpdate::List(read_run_list(&store, &filter)),
                ReadRequest::Page { run_id, is_log_expanded } => {
                    page_reader.take_if(|reader| reader.run.get_id() != run_id);
                    let reader =
                        page_reader.get_or_insert_with(|| PageReader::new(store.get_run(run_id)));
                    StoreUpdate::Page(Box::new(reader.read_page(is_log_expanded)))
                }
            });

            match receiver
                .recv_timeout(MIN_POLL_INTERVAL.max(started_at.elapsed() * IDLE_TIME_FACTOR))
            {
                Ok(next_request) => request = receiver.try_iter().last().unwrap_or(next_request),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    });
    sender
}

fn read_run_list(store: &Store, filter: &RunFilter) -> RunList {
    let mut listing = match store.get_index().list_recent_runs(RECENT_RUN_COUNT) {
        Ok(listing) => listing,
        Err(error) => return RunList { read_errors: vec![error], ..RunList::default() },
    };
    listing.records.retain(|record| filter.is_match(record));
    sort_by_priority(&mut listing.records);

    let mut list = RunList::default();
    for row in tree::build_tree_rows(&listing.records) {
        list.records.push(row.record.clone());
        list.tree_prefixes.push(row.tree_prefix);
    }
    list.read_errors = listing.unreadable_runs.into_iter().map(|run| run.error).collect();
    list
}

/// Orders asking, running and queued runs first, then ended runs from the newest. A run has the highest
/// priority of itself and its descendants.
fn sort_by_priority(records: &mut [Record]) {
    let parent_ids: HashMap<_, _> =
        records.iter().map(|record| (record.id, record.parent_id)).collect();
    let mut ranks = HashMap::new();
    for (rank, state) in
        [RunState::Asking, RunState::Running, RunState::Queued].into_iter().enumerate()
    {
        for record in records.iter().filter(|record| record.state == state) {
            let mut next_id = Some(record.id);
            while let Some(run_id) = next_id
                && !ranks.contains_key(&run_id)
            {
                ranks.insert(run_id, rank);
                next_id = parent_ids.get(&run_id).copied().flatten();
            }
        }
    }
    records.sort_by_cached_key(|record| match ranks.get(&record.id) {
        Some(&rank) => (rank, Reverse(None)),
        None => (usize::MAX, Reverse(record.ended_at)),
    });
}

/// Caches the parts of one run's page, because a prompt, log or answer can be very large.
struct PageReader {
    run: Run,
    log_reader: JsonlReader<LogEntry>,
    log_entries: Vec<LogEntry>,
    /// The record for which `prompt` and `output` were read.
    cached_record: Option<Record>,
    prompt: Vec<Paragraph>,
    output: Vec<Paragraph>,
}

impl PageReader {
    fn new(run: Run) -> Self {
        Self {
            log_reader: run.get_log().create_reader(),
            run,
            log_entries: Vec::new(),
            cached_record: None,
            prompt: Vec::new(),
            output: Vec::new(),
        }
    }

    fn read_page(&mut self, is_log_expanded: bool) -> RunPage {
        let run_id = self.run.get_id();
        let record = match self.run.read_record() {
            Ok(record) => record,
            Err(error) => {
                return RunPage {
                    run_id,
                    record: None,
                    fields: render_error(error),
                    body: Vec::new(),
                };
            }
        };

        let has_changed = self.cached_record.as_ref() != Some(&record);
        if has_changed {
            self.cached_record = Some(record.clone());
            self.prompt = sections::render_prompt(&self.run, &record).unwrap_or_else(render_error);
        }
        if has_changed || record.state.is_live() {
            self.output = sections::render_output(&self.run, &record, MAX_OUTPUT_BYTES)
                .unwrap_or_else(render_error);
        }

        let mut body = self.prompt.clone();
        body.extend(self.render_log(&record, is_log_expanded).unwrap_or_else(render_error));
        body.extend(sections::render_messages(&self.run, &record).unwrap_or_else(render_error));
        body.extend_from_slice(&self.output);
        let fields = sections::render_fields(&self.run, &record, Timestamp::from_current_time());
        RunPage { run_id, record: Some(record), fields, body }
    }

    fn render_log(
        &mut self,
        record: &Record,
        is_expanded: bool,
    ) -> Result<Vec<Paragraph>, StoreError> {
        log::append_entries(&mut self.log_entries, self.log_reader.read_new_entries()?);
        let render_entry =
            if is_expanded { log::render_full_entry } else { log::render_entry_summary };
        Ok(sections::render_log(&self.log_entries, MAX_LOG_ENTRY_COUNT, |entry| {
            render_entry(entry, record.created_at)
        }))
    }
}

fn render_error(error: impl Display) -> Vec<Paragraph> {
    vec![Paragraph::new(TextStyle::Error, "unreadable ", &error.to_string())]
}
