//! Collects the usage that the command line selects, from existing and deleted runs.

use std::collections::BTreeMap;
use std::mem;

use jiff::tz::TimeZone;
use sa_cli::Result;
use sa_model::Usage;
use sa_store::{Listing, Record, RunId, Store, Timestamp, UsagePart};

use crate::args::{Args, UsageGroup};
use crate::select::select_runs;

/// The selected usage of one run.
pub struct RunUsage {
    run_id: RunId,
    pub usage: Usage,
    /// Empty without grouping. The key is `None` for usage that belongs to no group.
    pub usage_by_group: BTreeMap<Option<String>, Usage>,
}

/// Returns the usage of each selected run that has an attempt in the selected time range.
pub fn scan_usage(
    args: &Args,
    store: &Store,
    group: Option<UsageGroup>,
) -> Result<Listing<RunUsage>> {
    let mut filter = args.selectors.to_filter(store)?;
    // The range applies to each attempt instead of the run.
    let time_range = mem::take(&mut filter.time_range);
    let time_zone = if group == Some(UsageGroup::Day) { TimeZone::system() } else { TimeZone::UTC };
    let select_usage = |record: &Record| {
        let mut parts = record.list_usage_parts();
        parts.retain(|part| time_range.contains_time(part.started_at));
        (!parts.is_empty()).then(|| sum_parts(record, &parts, group, &time_zone))
    };

    let Listing { records, unreadable_runs, has_stale_entries } =
        select_runs(args, store, &filter, select_usage)?;
    let mut runs: Vec<RunUsage> = records.into_iter().flatten().collect();
    if args.runs.is_empty() {
        // A run is archived before it is deleted, so this order of reads misses none.
        let mut deleted_runs = store.get_usage_archive().filter_map_records(|record| {
            if filter.is_match(record) { select_usage(record) } else { None }
        })?;
        for run in &runs {
            deleted_runs.remove(&run.run_id);
        }
        runs.extend(deleted_runs.into_values());
    }
    Ok(Listing { records: runs, unreadable_runs, has_stale_entries })
}

fn sum_parts(
    record: &Record,
    parts: &[UsagePart],
    group: Option<UsageGroup>,
    time_zone: &TimeZone,
) -> RunUsage {
    let mut usage_by_group: BTreeMap<Option<String>, Usage> = BTreeMap::new();
    if let Some(group) = group {
        for part in parts {
            for name in list_group_names(record, part, group, time_zone) {
                *usage_by_group.entry(name).or_default() += part.usage;
            }
        }
    }
    RunUsage { run_id: record.id, usage: parts.iter().map(|part| part.usage).sum(), usage_by_group }
}

/// Returns the distinct groups that `part` of `record` belongs to.
fn list_group_names(
    record: &Record,
    part: &UsagePart,
    group: UsageGroup,
    time_zone: &TimeZone,
) -> Vec<Option<String>> {
    match group {
        UsageGroup::Agent => vec![record.agent.clone()],
        UsageGroup::Cwd => vec![Some(record.cwd.display().to_string())],
        UsageGroup::Day => vec![format_date(part.started_at, time_zone)],
        UsageGroup::Model => vec![part.model.clone()],
        UsageGroup::Tag if record.tags.is_empty() => vec![None],
        UsageGroup::Tag => {
            let mut names: Vec<_> = record.tags.iter().cloned().map(Some).collect();
            names.sort();
            names.dedup();
            names
        }
    }
}

fn format_date(time: Timestamp, time_zone: &TimeZone) -> Option<String> {
    Some(time_zone.to_datetime(time.0.try_into().ok()?).date().to_string())
}
