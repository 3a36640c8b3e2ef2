//! Describes the machine and the program versions above the table.

use std::fs;

use sa_tests::TestEnvironment;

use crate::context::BenchMode;
use crate::procfs;

/// Each script prints one line, or nothing if its program is missing.
const VERSION_SCRIPTS: [&str; 7] = [
    "sa-launch --version | sed s/-launch//",
    "tsp -V | sed -n '1s/ - .*//p'",
    "pi --version | sed 's/^/pi /'",
    "node --version | sed 's/^/Node /'",
    "rg --version | sed 1q",
    "xargs --version | sed 1q",
    "rm --version | sed 1q",
];

pub fn describe_machine(mode: BenchMode) -> String {
    let load_averages = fs::read_to_string("/proc/loadavg").unwrap();
    let load_average = load_averages.split(' ').next().unwrap_or_default();

    let env = TestEnvironment::new();
    if env.add_program("pi") {
        let _ = env.add_program("node");
    }
    let read_stdout = |script: &str| env.run_shell(script).stdout.trim().to_owned();

    let mut versions = Vec::from(VERSION_SCRIPTS.map(read_stdout));
    versions.retain(|version| !version.is_empty());
    let versions = versions.join(", ");

    let core_count = std::thread::available_parallelism().unwrap();
    let cpu_model =
        read_stdout("{ sed -n 's/^model name.*: //p' /proc/cpuinfo; uname -m; } | sed 1q");
    let memory_gib = procfs::read_number("/proc/meminfo", "MemTotal:").div_ceil(1 << 20);
    let kernel = read_stdout("uname -sr");
    let filesystem = read_stdout("df --output=fstype . | sed 1d");
    let warning = match mode {
        BenchMode::Full => "",
        BenchMode::Quick => "\nThis is a quick run: its inputs are too small to evaluate any goal.",
    };
    format!(
        "{core_count} cores ({cpu_model}), {memory_gib} GiB, {kernel}, {filesystem}; \
         load {load_average} at the start.\n{versions}.{warning}"
    )
}
