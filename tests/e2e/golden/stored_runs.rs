//! Reads records directly from the store, without the tools or their libraries.

use std::fs;

use sa_tests::*;

/// Returns the last stored record of every run.
pub fn read_stored_records(env: &TestEnvironment) -> Vec<Value> {
    let mut records = Vec::new();
    for entry in fs::read_dir(env.get_store_directory().join("runs")).unwrap() {
        let text = env.read_file(entry.unwrap().path().join("record.jsonl"));
        let last_line = text.split_inclusive('\n').rfind(|line| line.ends_with('\n')).unwrap();
        records.push(serde_json::from_str(last_line).unwrap());
    }
    records
}

/// Returns the string at `pointer` in the last stored record of the run named `run_name`.
#[track_caller]
pub fn read_stored_field(env: &TestEnvironment, run_name: &str, pointer: &str) -> String {
    let records = read_stored_records(env);
    let Some(record) = records.iter().find(|record| record["name"] == run_name) else {
        panic!("no run is named {run_name}");
    };
    let Some(value) = record.pointer(pointer).and_then(Value::as_str) else {
        panic!("no string at {pointer} in {record}");
    };
    value.to_owned()
}
