//! The on-disk format of sa. No other crate names a file in the store; sa-store(5) describes each.
//!
//! [`Store`] and [`Run`] are the entry points. Each returns one handle per file or directory.
//!
//! The locking protocol:
//!
//! - A run is live while a process holds an exclusive `flock` on its `record.jsonl`, and only that
//!   process appends to the file. The lock is acquired before the run is published and released
//!   after its final record is written.
//! - Readers probe with a shared lock. A live record in an unlocked file is read again, because the
//!   run may have just ended. If the record is unchanged, the run is lost.
//! - A queued run of a batch has no process yet. Its record names the batch, whose lock
//!   substitutes for its own.
//! - The lock owner keeps a wakeup FIFO open. A write to the FIFO wakes the owner. When the owner
//!   closes it, by replacing it or by exiting, every process that polls it wakes. It has no state.
//! - Every other shared file is JSONL, written under its own short-lived exclusive lock.

mod account;
mod batch;
mod cache;
mod caller;
mod changes;
mod checksum;
mod client;
mod context;
mod error;
mod external_session;
mod failure;
mod flock;
mod format;
mod from_str;
mod fs;
mod gc;
mod git_ignore;
mod grant;
mod id;
mod index;
mod init;
mod jsonl;
mod labels;
mod layout;
mod owner;
mod patch_stats;
mod pool;
mod record;
mod record_parts;
mod request;
mod run;
mod run_lock;
mod run_state;
mod sandbox;
mod spool;
mod staging;
mod store;
#[cfg(test)]
mod tests;
mod timestamp;
mod trees;
mod unknown_keys;
mod usage;
mod wakeup;
mod watcher;

pub use account::failure::AccountFailure;
pub use account::ticket::{AccountTicket, PermitStatus};
pub use batch::BatchLock;
pub use cache::{Cache, CacheEntryLock};
pub use caller::is_sandboxed_caller;
pub use changes::reader::StateChangeReader;
pub use checksum::FileChecksum;
pub use client::{ClientRecord, ConversationReader};
pub use error::{Corruption, Result, StoreError};
pub use external_session::{ExternalSession, PendingSessions};
pub use failure::{Failure, FailureReason};
pub use fs::RetryPolicy;
pub use gc::lease::GcLease;
pub use gc::trash::Trash;
pub use gc::waiter::{LiveWaiter, WaiterExit, WaiterHandle, WaiterLease};
pub use gc::{GarbageCollector, GcPassLock};
pub use grant::{Grant, READ_ONLY_SHELL_TOOL, SUBAGENT_TOOL, ToolSet};
pub use id::{
    AccountId, AttemptId, BatchId, Digest, LaunchId, MessageId, ParseIdError, PoolId, RunId,
};
pub use index::RunIndex;
pub use index::listing::{Listing, UnreadableRun};
pub use index::retention::RunRetention;
pub use jsonl::reader::JsonlReader;
pub use labels::Labels;
pub use layout::RunFile;
pub use owner::ForeignStore;
pub use patch_stats::PatchStats;
pub use pool::handle::Pool;
pub use pool::state::PoolAccount;
pub use pool::ticket::{Admission, QueueTicket};
pub use record::Record;
pub use record_parts::{JobRecord, PendingQuestion, UsagePart, WorktreeRecord};
pub use request::{
    AgentRequest, Depfile, Gate, Hooks, InputImage, Limits, OutputFile, PatchChecks,
    PlaceholderOffset, RefreshedInput, RemoteLauncher, Request, Work, WorktreeRequest,
};
pub use run::Run;
pub use run::descendants::{DescendantLog, DescendantReader, RegistrationOutcome};
pub use run::inbox::{DeliveryState, Inbox, InboxLock, Receipt};
pub use run::inbox_entry::{
    InboxEntry, InboxMessage, MAX_MESSAGE_BYTES, MessageTiming, NoticeLevel,
};
pub use run::journal::{CompletedCall, Journal, JournalEntry, JournalLock};
pub use run::log::{LogEntry, LogEntryKind, LogWriter, RunLog};
pub use run::notifications::{Notice, NotificationLock, Notifications, PendingNotification};
pub use run::output::{ChecksumWriter, RunOutput, VerifiedFile};
pub use run::pin::RunPin;
pub use run::provenance::{Baseline, BaselineId, Effects, Provenance};
pub use run::reads::ReadLog;
pub use run::reuse::ReuseMarker;
pub use run_lock::RunLock;
pub use run_state::{Activity, RunKind, RunState, WaitCondition};
pub use sandbox::{SandboxRecord, SandboxRequest};
pub use staging::{NewRun, StagedRun, StagingArea};
pub use store::{LaunchLock, Store};
pub use timestamp::Timestamp;
pub use trees::{ScratchDirectory, SlotKey, TreeArea, TreeSlot, UnusedTrees};
pub use unknown_keys::UnknownKeys;
pub use usage::archive::UsageArchive;
pub use usage::daily_cost::DailyCost;
pub use wakeup::{WakeupEvents, WakeupReceiver};
pub use watcher::RunWatcher;
