//! The application's state, and how input changes it.

use std::sync::mpsc::Sender;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use sa_cli::render::style::{StyledText, TextStyle};
use sa_store::{Record, RunId};

use crate::action::{ActionKind, ActionOutcome, RunAction};
use crate::reader::{ReadRequest, StoreUpdate};
use crate::view::{ListView, PageView};

/// What the event loop must do after an input.
pub enum InputEffect {
    Quit,
    Suspend,
    StartAction(RunAction),
}

pub struct App {
    pub list: ListView,
    pub page: Option<PageView>,
    /// The action whose text is being typed, or that awaits confirmation.
    pub pending_action: Option<RunAction>,
    /// Shown until the next key press.
    pub notice: Option<StyledText>,
    /// The number of lines that Page Down moves, as of the last frame.
    pub page_step: usize,
    /// The text of a rejected message, kept so that the user need not type it again.
    unsent_text: String,
    read_requests: Sender<ReadRequest>,
}

impl App {
    pub fn new(read_requests: Sender<ReadRequest>) -> Self {
        Self {
            list: ListView::default(),
            page: None,
            pending_action: None,
            notice: None,
            page_step: 1,
            unsent_text: String::new(),
            read_requests,
        }
    }

    /// Returns the run that action keys apply to.
    pub fn get_current_record(&self) -> Option<&Record> {
        match &self.page {
            Some(page) => page.record.as_ref(),
            None => self.list.get_cursor_record(),
        }
    }

    pub fn open_run(&mut self, run_id: RunId) {
        self.list.selected_id = Some(run_id);
        self.page = Some(PageView::new(run_id, self.get_current_record().cloned()));
        self.request_update();
    }

    fn request_update(&self) {
        let request = match &self.page {
            Some(page) => {
                ReadRequest::Page { run_id: page.run_id, is_log_expanded: page.is_log_expanded }
            }
            None => ReadRequest::List,
        };
        let _ = self.read_requests.send(request);
    }

    pub fn apply_update(&mut self, update: StoreUpdate) {
        match (update, &mut self.page) {
            (StoreUpdate::List(runs), _) => self.list.set_runs(runs),
            (StoreUpdate::Page(page), Some(view)) if view.run_id == page.run_id => {
                view.set_page(*page)
            }
            (StoreUpdate::Page(_), _) => {}
        }
    }

    pub fn show_outcome(&mut self, ActionOutcome { action, result }: ActionOutcome) {
        match result {
            Ok(receipt) => {
                let text = match action.kind {
                    ActionKind::Steer => format!("message {receipt} for {}", action.run_label),
                    ActionKind::Reply => format!("replied to {}", action.run_label),
                    ActionKind::Stop => format!("{} has ended", action.run_label),
                };
                self.set_notice(TextStyle::Success, text);
            }
            Err(error) => {
                self.unsent_text = action.text;
                self.set_notice(TextStyle::Error, error.to_string());
            }
        }
        self.request_update();
    }

    fn set_notice(&mut self, style: TextStyle, text: String) {
        self.notice = Some(StyledText { style, text });
    }

    pub fn handle_input(&mut self, input: Event) -> Option<InputEffect> {
        match (input, &mut self.pending_action) {
            (Event::Paste(pasted_text), Some(action)) if action.kind != ActionKind::Stop => {
                action.text += &pasted_text.replace("\r\n", "\n").replace('\r', "\n");
                None
            }
            (Event::Key(key), _) => self.handle_key(key),
            _ => None,
        }
    }

    fn handle_key(&mut self, key: KeyEvent) -> Option<InputEffect> {
        self.notice = None;
        let control_character = get_control_character(key);
        if control_character == Some('z') {
            return Some(InputEffect::Suspend);
        }
        if let Some(action) = self.pending_action.take() {
            return self.edit_action(action, key);
        }

        match (control_character, key.code) {
            (Some('c'), _) | (None, KeyCode::Char('q')) => return Some(InputEffect::Quit),
            (Some(_), _) => {}
            (None, code) => self.handle_command_key(code),
        }
        None
    }

    fn handle_command_key(&mut self, code: KeyCode) {
        let page_step = self.page_step as isize;
        match code {
            KeyCode::Up | KeyCode::Char('k') => self.move_by(-1),
            KeyCode::Down | KeyCode::Char('j') => self.move_by(1),
            KeyCode::PageUp | KeyCode::Char('b') => self.move_by(-page_step),
            KeyCode::PageDown | KeyCode::Char(' ') => self.move_by(page_step),
            KeyCode::Home | KeyCode::Char('g') => self.move_by(isize::MIN),
            KeyCode::End | KeyCode::Char('G') => self.move_by(isize::MAX),
            KeyCode::Enter | KeyCode::Right | KeyCode::Char('l') if self.page.is_none() => {
                if let Some(record) = self.list.get_cursor_record() {
                    self.open_run(record.id);
                }
            }
            KeyCode::Esc | KeyCode::Left | KeyCode::Char('h') => {
                self.page = None;
                self.request_update();
            }
            KeyCode::Tab if let Some(page) = &mut self.page => {
                page.is_log_expanded = !page.is_log_expanded;
                self.request_update();
            }
            KeyCode::Char('s') => self.begin_action(ActionKind::Steer),
            KeyCode::Char('r') => self.begin_action(ActionKind::Reply),
            KeyCode::Char('x') => self.begin_action(ActionKind::Stop),
            _ => {}
        }
    }

    fn move_by(&mut self, line_delta: isize) {
        match &mut self.page {
            Some(page) => page.scroll_by(line_delta),
            None => self.list.move_cursor(line_delta),
        }
    }

    fn begin_action(&mut self, kind: ActionKind) {
        let Some(record) = self.get_current_record() else { return };
        let run_id = record.id;
        let run_label = record.format_label();
        if !kind.is_applicable_to(record) {
            let reason = match kind {
                ActionKind::Steer => "accepts no messages",
                ActionKind::Reply => "has no open question",
                ActionKind::Stop => "has already ended",
            };
            return self.set_notice(TextStyle::Error, format!("{run_label} {reason}"));
        }

        let text = if kind == ActionKind::Stop {
            String::new()
        } else {
            std::mem::take(&mut self.unsent_text)
        };
        self.list.selected_id = Some(run_id);
        self.pending_action = Some(RunAction { kind, run_id, run_label, text });
    }

    /// Applies `key` to `action`, which stays pending unless `key` submits or cancels it.
    fn edit_action(&mut self, mut action: RunAction, key: KeyEvent) -> Option<InputEffect> {
        let control_character = get_control_character(key);
        if action.kind == ActionKind::Stop {
            let is_confirmed =
                control_character.is_none() && matches!(key.code, KeyCode::Char('y' | 'Y'));
            return is_confirmed.then(|| self.submit_action(action));
        }

        let text = &mut action.text;
        match (control_character, key.code) {
            (Some('c'), _) | (_, KeyCode::Esc) => return None,
            (_, KeyCode::Enter) if !text.trim().is_empty() => {
                return Some(self.submit_action(action));
            }
            (Some('h'), _) | (_, KeyCode::Backspace) => {
                text.pop();
            }
            (Some('u'), _) => text.clear(),
            (Some('w'), _) => {
                let before_last_word =
                    text.trim_end().trim_end_matches(|character: char| !character.is_whitespace());
                text.truncate(before_last_word.len());
            }
            (None, KeyCode::Char(character)) => text.push(character),
            _ => {}
        }
        self.pending_action = Some(action);
        None
    }

    fn submit_action(&mut self, action: RunAction) -> InputEffect {
        let verb = if action.kind == ActionKind::Stop { "stopping" } else { "sending to" };
        self.set_notice(TextStyle::Active, format!("{verb} {}…", action.run_label));
        InputEffect::StartAction(action)
    }
}

/// Returns the character of `key` if it was pressed with Ctrl.
fn get_control_character(key: KeyEvent) -> Option<char> {
    if key.modifiers.contains(KeyModifiers::CONTROL) { key.code.as_char() } else { None }
}
