//! The state that all threads of the chaos test share.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{mem, thread};

use sa_tests::TestEnvironment;

pub const RUNS_PER_KILL: u64 = 10;

pub struct ChaosState {
    pub env: TestEnvironment,
    min_run_count: u64,
    /// Event counts by description, such as `runs lost`.
    counters: Mutex<BTreeMap<String, u64>>,
    /// The names of the scenarios in which a process has been killed.
    pub killed_scenarios: Mutex<HashSet<String>>,
    /// The tokens of the commands that are known to have completed.
    pub completed_tokens: Mutex<HashSet<String>>,
    has_panicked: AtomicBool,
}

impl ChaosState {
    pub fn new(env: TestEnvironment, min_run_count: u64) -> Self {
        Self {
            env,
            min_run_count,
            counters: Mutex::default(),
            killed_scenarios: Mutex::default(),
            completed_tokens: Mutex::default(),
            has_panicked: AtomicBool::new(false),
        }
    }

    pub fn add_to_counter(&self, name: &str, increment: usize) {
        *self.counters.lock().unwrap().entry(name.into()).or_default() += increment as u64;
    }

    /// Returns the sum of the counters whose name starts with `prefix`.
    pub fn sum_counters(&self, prefix: &str) -> u64 {
        let counters = self.counters.lock().unwrap();
        counters.iter().filter(|(name, _)| name.starts_with(prefix)).map(|(_, count)| count).sum()
    }

    pub fn print_counters(&self) {
        for (name, count) in self.counters.lock().unwrap().iter() {
            println!("{count:>8} {name}");
        }
    }

    fn is_finished(&self) -> bool {
        let min_kill_count = self.min_run_count / RUNS_PER_KILL;
        let minimums = [
            ("runs", self.min_run_count),
            ("kills", min_kill_count),
            ("kills of sa-supervisor", min_kill_count / 2),
            ("suspensions", min_kill_count / 2),
        ];
        let has_reached_minimums =
            minimums.iter().all(|&(prefix, minimum)| self.sum_counters(prefix) >= minimum);
        has_reached_minimums || self.has_panicked.load(Ordering::Relaxed)
    }

    /// Calls `step` until every counter has reached its minimum, or any thread has panicked.
    pub fn repeat_until_finished(&self, mut step: impl FnMut()) {
        let _panic_guard = mem::DropGuard::new(&self.has_panicked, |has_panicked| {
            has_panicked.fetch_or(thread::panicking(), Ordering::Relaxed);
        });
        while !self.is_finished() {
            step();
        }
    }

    /// Asserts that no command started twice, that each completed command wrote its end entry, and
    /// that no pool exceeded its size.
    pub fn verify_work_log(&self) {
        let work_log = self.env.read_file("work-log");
        let completed_tokens = self.completed_tokens.lock().unwrap();
        let mut entries = HashSet::new();
        let mut running_by_pool = HashMap::<_, Vec<_>>::new();

        for line in work_log.lines() {
            let fields: Vec<_> = line.split(' ').collect();
            let [sign, token, pool, pool_size] = fields[..] else {
                panic!("invalid line in work-log: {line:?}")
            };
            assert!(entries.insert((sign, token)), "{token} ran twice");
            // A lost run releases its slot shortly before its command exits.
            if !completed_tokens.contains(token) {
                continue;
            }

            let pool_size: usize = pool_size.parse().unwrap();
            let running = running_by_pool.entry(pool).or_default();
            running.retain(|&running_token| running_token != token);
            if sign == "+" {
                running.push(token);
            }
            assert!(running.len() <= pool_size, "pool {pool} of size {pool_size} ran {running:?}");
            self.add_to_counter("full pool samples", usize::from(running.len() == pool_size));
        }

        for token in completed_tokens.iter() {
            assert!(entries.contains(&("-", token)), "{token} completed without an end entry");
        }
    }
}
