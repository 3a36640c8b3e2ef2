//! Formats a resolved run for `--dry-run`.

use std::time::Duration;

use sa_cli::Result;
use sa_cli::output::append_json_line;
use sa_cli::terminal::escape_control_characters;
use sa_store::{AgentRequest, Hooks, Limits, Request, Work};
use serde_json::{Map, Value, json};

use crate::invocation::OutputFormat;
use crate::resolve::resolved::ResolvedRun;
use crate::resolve::template::PREVIOUS_PLACEHOLDER;

const NAME_COLUMN_WIDTH: usize = 16;

/// Appends one JSON line to `buffer`, or one line of text for each setting that has a value.
pub fn append_preview(buffer: &mut Vec<u8>, run: &ResolvedRun, format: OutputFormat) -> Result<()> {
    let settings = collect_settings(run);
    if format == OutputFormat::Json {
        return append_json_line(buffer, &settings);
    }

    if !buffer.is_empty() {
        buffer.push(b'\n');
    }
    let indented_newline = format!("\n{:NAME_COLUMN_WIDTH$}", "");
    for (name, value) in settings {
        let text = match value {
            Value::Null | Value::Bool(false) => continue,
            // An empty `tools` differs from the default, so it is shown.
            Value::Array(items) if items.is_empty() && name != "tools" => continue,
            Value::String(text) if text.is_empty() => continue,
            Value::String(text) => text,
            other => other.to_string(),
        };
        let text = escape_control_characters(text.trim_end()).replace('\n', &indented_newline);
        buffer.extend(format!("{name:<NAME_COLUMN_WIDTH$}{text}\n").as_bytes());
    }
    Ok(())
}

fn collect_settings(run: &ResolvedRun) -> Map<String, Value> {
    // The patterns have no `..`, so a new field does not compile until it is shown or excluded here.
    let Request {
        work: _,
        grant: _,
        ancestor_ids: _,
        remaining_depth: _,
        dependency_ids,
        placeholders: _,
        refreshed_inputs: _,
        limits,
        launcher,
        worktree,
        schema,
        gate,
        output,
        hooks,
        intercom,
        sandbox,
    } = &run.request;
    let Limits { timeout, idle_timeout, ask_timeout: _, retry_max_time, max_turns, budget } =
        limits;
    let Hooks { on_start, on_end, on_ask } = hooks;
    let record = &run.record;
    let task =
        run.request.substitute_placeholders(None, &run.task, PREVIOUS_PLACEHOLDER.as_bytes());

    let identity = json!({
        "agent": record.agent,
        "agent_path": record.agent_path,
        "runner": record.runner,
        "model": record.model,
    });
    let common_settings = json!({
        "name": record.name,
        "tags": record.tags,
        "item": record.item,
        "parent": record.parent_id,
        "cwd": record.cwd,
        "worktree": worktree,
        "via": launcher.as_ref().map(|launcher| &launcher.command),
        "queued": record.pool_id.is_some(),
        "jobs": run.pool_settings.size,
        "after": dependency_ids,
        "total_cost": run.pool_settings.budget.cost,
        "total_tokens": run.pool_settings.budget.tokens,
        "timeout": timeout.map(format_duration),
        "idle_timeout": idle_timeout.map(format_duration),
        "retry_max_time": retry_max_time.map(format_duration),
        "max_turns": max_turns,
        "max_cost": budget.cost,
        "max_tokens": budget.tokens,
        "schema": schema,
        "gate": gate,
        "output": output.as_ref().map(|output| &output.path),
        "depfile": output.as_ref().and_then(|output| Some(&output.depfile.as_ref()?.path)),
        "on_start": on_start,
        "on_end": on_end,
        "on_ask": on_ask,
        "intercom": intercom,
        "sandbox": sandbox,
        "task": String::from_utf8_lossy(&task),
    });

    let mut settings = Map::new();
    for section in [identity, describe_work(run), common_settings] {
        if let Value::Object(fields) = section {
            settings.extend(fields);
        }
    }
    settings
}

fn describe_work(run: &ResolvedRun) -> Value {
    let agent = match &run.request.work {
        Work::Agent(agent) => agent,
        Work::Command { argv } => return json!({ "exec": argv }),
        Work::Job { provider: _, program, options } => {
            return json!({ "program": program, "options": options });
        }
    };
    let AgentRequest {
        runner: _,
        program,
        model: _,
        fallback_models,
        thinking,
        system_prompt,
        appended_system_prompt,
        project_context,
        skills,
        extensions,
        extra_directories,
        fork_source,
        ephemeral,
        base_url_digest: _,
        images: _,
    } = agent.as_ref();

    json!({
        "program": program,
        "tools": run.request.grant,
        "fallback": fallback_models,
        "thinking": thinking,
        "system": system_prompt,
        "append_system": appended_system_prompt,
        "project_context": project_context,
        "skills": skills,
        "extensions": extensions,
        "add_dir": extra_directories,
        "fork": fork_source.is_some() || run.transcript.is_some(),
        "ephemeral": ephemeral,
    })
}

fn format_duration(duration: Duration) -> String {
    humantime::format_duration(duration).to_string()
}
