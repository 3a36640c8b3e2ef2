//! Serves the mock model for manual tests.

use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;
use sa_tests::{MockModelServer, Runner, get_agents_directory, get_tools_directory};

const LOG_POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Serve the mock model on loopback, and print its URL
///
/// tests/src/mock_model/mod.rs describes the script language. `curl URL/open/NAME` opens a barrier.
#[derive(Parser)]
#[command(after_help = "Example:
  sa-test-model --home /tmp/manual-test --runner pi &
  /tmp/manual-test/enter sa-launch -w '::say hello'")]
struct Args {
    /// Listen on this port instead of a free one
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,

    /// Configure DIR as a temporary HOME; `DIR/enter COMMAND…` runs a command there with a cleared
    /// environment
    #[arg(long, value_name = "DIR")]
    home: Option<PathBuf>,

    /// The runner to configure in DIR
    #[arg(long, default_value = "native-openai", requires = "home")]
    runner: Runner,

    /// Print the body of each request on one line
    #[arg(long)]
    log: bool,
}

fn main() -> io::Result<()> {
    let args = Args::parse();
    let server = MockModelServer::start_on_port(args.port)?;
    if let Some(home) = args.home {
        prepare_home(std::path::absolute(home)?, args.runner, server.get_port())?;
    }
    writeln!(io::stdout(), "{}", server.get_url())?;
    let mut logged_count = 0;
    loop {
        std::thread::sleep(LOG_POLL_INTERVAL);
        if !args.log {
            continue;
        }
        for request in &server.get_requests()[logged_count..] {
            writeln!(io::stdout(), "{}", request.body)?;
            logged_count += 1;
        }
    }
}

/// Configures `runner` in `home`, and writes the script `enter` there.
fn prepare_home(home: PathBuf, runner: Runner, port: u16) -> io::Result<()> {
    std::fs::create_dir_all(&home)?;
    let script_path = home.join("enter");
    if !script_path.exists() && home.read_dir()?.next().is_some() {
        let message = format!("--home {} is not empty; use an empty directory", home.display());
        return Err(io::Error::other(message));
    }
    let path = [get_tools_directory(), get_agents_directory().join("bin")]
        .map(|directory| directory.display().to_string());
    let mut variables = runner.configure_home(&home, port);
    variables.push(("HOME", home.display().to_string()));
    variables.push(("PATH", path.join(":") + ":/usr/local/bin:/usr/bin:/bin"));

    let mut file = std::fs::File::options()
        .create(true)
        .write(true)
        .truncate(true)
        .mode(0o755)
        .open(script_path)?;
    writeln!(file, "#!/bin/sh\nexec env -i LANG=C.UTF-8 TERM=\"$TERM\" \\")?;
    for (name, value) in variables {
        writeln!(file, "    {name}={} \\", sa_tests::quote_for_shell(&value))?;
    }
    writeln!(file, "    \"$@\"")
}
