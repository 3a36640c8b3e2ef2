//! Resolves a name to exactly one of pi's models at launch. pi itself would silently select an approximate match.

use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use sa_config::RunnerName;
use sa_config::directories::get_pi_agent_directory;
use sa_model::json::{convert_or_default, parse_line};
use sa_os::child::{ChildInput, PipedChild};
use sa_os::{Signal, environment};
use sa_store::{AgentRequest, Digest};

use crate::catalog::{CatalogModel, ModelCatalog, ModelCatalogCache};
use crate::model::{ModelQuery, ModelResolutionError, ResolvedModel};
use crate::pi::command::create_isolated_command;
use crate::pi::input::RpcRequest;
use crate::pi::output::{CommandName, ModelList, OutputMessage, SessionState};
use crate::probe::NEUTRAL_DIRECTORY;

const LISTING_TIMEOUT: Duration = Duration::from_mins(1);
const SETTINGS_FILES: [&str; 3] = ["models.json", "auth.json", "settings.json"];
const SECONDS_PER_DAY: u64 = 86_400;

pub fn resolve_model(
    query: &ModelQuery,
    cache: &mut ModelCatalogCache,
) -> Result<ResolvedModel, ModelResolutionError> {
    if !query.needs_prices && (query.requested_model.is_none() || query.is_remote) {
        return Ok(ResolvedModel::from_query(query));
    }
    cache.resolve_model(
        compute_cache_key(query.agent),
        |catalog| catalog.find_model(RunnerName::Pi, query.requested_model),
        || load_catalog(query.agent),
    )
}

/// Returns a digest of everything that can change the catalog: pi, its extensions and settings, the names of the
/// key variables, and the date.
fn compute_cache_key(agent: &AgentRequest) -> Digest {
    let settings_directory = get_pi_agent_directory().unwrap_or_default();
    let mut paths = Vec::from(SETTINGS_FILES.map(|name| settings_directory.join(name)));
    paths.push(agent.program.clone());
    paths.extend(agent.extensions.iter().cloned());
    let versions: Vec<_> = paths.iter().map(|path| (path, get_modification_time(path))).collect();

    let mut key_variables: Vec<OsString> = Vec::new();
    for (name, _) in environment::list_variables() {
        if name.to_str().is_some_and(|name| name.ends_with("_KEY") || name.ends_with("_TOKEN")) {
            key_variables.push(name);
        }
    }
    key_variables.sort();

    let day = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / SECONDS_PER_DAY;
    Digest::from_parts(&[format!("{versions:?} {key_variables:?} {day}").as_bytes()])
}

/// Treats an empty JSON object as a missing file, because pi creates auth.json with one during the first listing.
fn get_modification_time(path: &Path) -> Option<SystemTime> {
    let metadata = path.metadata().ok()?;
    if metadata.len() <= "{}".len() as u64 {
        return None;
    }
    metadata.modified().ok()
}

/// Starts pi without a session, and requests its default model and its available models.
fn load_catalog(agent: &AgentRequest) -> Result<ModelCatalog, ModelResolutionError> {
    let mut command = create_isolated_command(agent);
    command.add_args(["--no-session", "--no-mcp", "--no-skills", "--no-context-files"]);
    command.set_directory(NEUTRAL_DIRECTORY);
    let mut child = PipedChild::spawn_command(&command, &mut ChildInput::Interactive)
        .map_err(|source| ModelResolutionError::Spawn { program: agent.program.clone(), source })?;

    let requests = [RpcRequest::GET_STATE, RpcRequest::GET_MODELS];
    for request in &requests {
        child.send_input(&serde_json::to_vec(request).expect("a request has only string keys"));
        child.send_input(b"\n");
    }

    let deadline = Instant::now() + LISTING_TIMEOUT;
    let mut catalog = ModelCatalog::default();
    let mut response_count = 0;
    while !child.has_exited() && Instant::now() < deadline {
        if child.poll_standalone(Some(deadline)).is_err() {
            break;
        }
        while let Some(newline_offset) = memchr::memchr(b'\n', &child.stdout) {
            if apply_response(&mut catalog, child.stdout.drain(..=newline_offset).as_slice()) {
                response_count += 1;
            }
        }
        if response_count >= requests.len() {
            child.send_signal(Signal::TERM);
            return Ok(catalog);
        }
    }

    child.send_signal(Signal::KILL);
    let exit_summary = child.format_exit_summary();
    Err(ModelResolutionError::ListingFailed { runner: RunnerName::Pi, exit_summary })
}

/// Updates `catalog` from `line`. Returns whether `line` is a response to one of the two requests.
fn apply_response(catalog: &mut ModelCatalog, line: &[u8]) -> bool {
    let Some(OutputMessage::Response(response)) = parse_line(line) else { return false };
    match response.command {
        CommandName::GetState => {
            let state: SessionState = convert_or_default(response.data);
            catalog.default_model = state.model.map(|model| model.format_name());
        }
        CommandName::GetAvailableModels => {
            let list: ModelList = convert_or_default(response.data);
            for model in list.models {
                let name = model.format_name();
                catalog.models.push(CatalogModel { name, has_prices: model.has_prices() });
            }
        }
        _ => return false,
    }
    true
}
