//! sa-top: the full-screen view of runs.
//!
//! The main thread only draws. Input, signals, the store and sa-steer each have a thread that blocks on them and
//! sends events, so none of them delays the screen.

mod action;
mod app;
mod args;
mod draw;
mod reader;
mod screen;
mod text;
mod view;

use std::io;
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use sa_cli::{Error, Exit, Result, terminal};
use sa_os::Signal;
use sa_os::signal::{self, SignalReceiver, TERMINATION_SIGNALS};
use sa_store::Store;

use crate::action::ActionOutcome;
use crate::app::{App, InputEffect};
use crate::args::Args;
use crate::reader::StoreUpdate;
use crate::screen::Screen;

enum AppEvent {
    Input(io::Result<crossterm::event::Event>),
    Signal(Signal),
    Store(StoreUpdate),
    ActionFinished(ActionOutcome),
}

fn main() -> ExitCode {
    sa_cli::run_main(run_app)
}

fn run_app(args: Args) -> Result<Exit> {
    if !terminal::supports_escape_sequences(io::stdout()) {
        return Err(Error::new_usage("stdout is not a terminal with cursor control")
            .with_hint("use sa-status"));
    }
    let store = Store::open_default()?;
    let filter = args.selectors.to_filter(&store)?;
    let initial_run = args.run.map(|reference| store.find_run(&reference)).transpose()?;

    let (sender, receiver) = mpsc::channel();
    // Signals are caught before the terminal's mode changes, so that the mode is always restored.
    forward_signals(sender.clone()).map_err(|error| Error::from_io("catch signals", error))?;
    let screen = Screen::enter_full_screen().map_err(wrap_terminal_error)?;
    forward_input(sender.clone());
    let update_sender = sender.clone();
    let read_requests = reader::spawn_reader(store, filter, move |update| {
        let _ = update_sender.send(AppEvent::Store(update));
    });

    let mut app = App::new(read_requests);
    if let Some(run) = initial_run {
        app.open_run(run.get_id());
    }
    match process_events(screen, app, &sender, &receiver).map_err(wrap_terminal_error)? {
        Some(signal) => signal::exit_with_signal(signal),
        None => Ok(Exit::Success),
    }
}

/// Returns when the user quits, or with the termination signal that arrived. Dropping `screen` restores the terminal.
fn process_events(
    mut screen: Screen,
    mut app: App,
    sender: &Sender<AppEvent>,
    receiver: &Receiver<AppEvent>,
) -> io::Result<Option<Signal>> {
    while let Ok(first_event) = receiver.recv() {
        // All pending events share one frame.
        for event in [first_event].into_iter().chain(receiver.try_iter()) {
            match event {
                AppEvent::Signal(signal) => return Ok(Some(signal)),
                AppEvent::Store(update) => app.apply_update(update),
                AppEvent::ActionFinished(outcome) => app.show_outcome(outcome),
                AppEvent::Input(input) => match app.handle_input(input?) {
                    None => {}
                    Some(InputEffect::Quit) => return Ok(None),
                    Some(InputEffect::Suspend) => screen.suspend_process()?,
                    Some(InputEffect::StartAction(action)) => {
                        let outcome_sender = sender.clone();
                        action::start_action(action, move |outcome| {
                            let _ = outcome_sender.send(AppEvent::ActionFinished(outcome));
                        });
                    }
                },
            }
        }
        screen.draw_frame(|frame| draw::draw_app(frame, &mut app))?;
    }
    Ok(None)
}

fn forward_signals(sender: Sender<AppEvent>) -> io::Result<()> {
    let signals = SignalReceiver::catch_signals(&TERMINATION_SIGNALS)?;
    thread::spawn(move || {
        while sa_os::poll::wait_for_input(&[signals.as_fd()], None).is_ok() {
            if let Some(signal) = signals.take_termination_signal() {
                let _ = sender.send(AppEvent::Signal(signal));
            }
        }
    });
    Ok(())
}

fn forward_input(sender: Sender<AppEvent>) {
    thread::spawn(move || while sender.send(AppEvent::Input(crossterm::event::read())).is_ok() {});
}

fn wrap_terminal_error(error: io::Error) -> Error {
    Error::from_io("use the terminal", error)
}
