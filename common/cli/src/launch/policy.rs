//! The policy table: who may set each launch option, when, and for which kinds of run.
//!
//! `batch_trust.rs` enforces the batch line column, and `checks.rs` the other columns.

use sa_store::RunKind;

use crate::launch::options::LaunchOptions;
use crate::launch::value::OptionValue;

/// How the option combines with `--resume`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ResumeRule {
    /// The first launch determines the value.
    Fixed,
    /// A new attempt may change the value.
    Mutable,
    /// A new attempt may change the value, after which the run no longer matches its `--key`.
    ClearsKey,
    /// Only sa-flow may change the value, for a workflow.
    WorkflowOnly,
}

/// What a `--batch` line may do with the option without `--trust`. Models write such lines.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BatchRule {
    /// Any value replaces the command line's.
    Free,
    /// The line's values are appended to the command line's.
    Append,
    /// The option runs code or writes files, so the line may only unset it.
    TrustToSet,
    /// The option is a restriction, so the line may replace it but not unset it or set it to zero.
    TrustToRemove,
    /// Both `TrustToSet` and `TrustToRemove` apply.
    TrustToChange,
    /// The option is a spending limit, so the line may only lower it.
    TrustToRaise,
    /// Each path must resolve to a location inside the launch's working directory.
    InsideDirectory,
    /// `TrustToRemove` applies, and `InsideDirectory` unless the value is inline JSON.
    SchemaSource,
    /// `InsideDirectory` applies if the value names a file.
    ForkSource,
    /// The value must be a name, because an agent file that is selected by path is trusted implicitly.
    /// `WithinGrant` applies too.
    AgentName,
    /// The line may not leave a pool that has a budget, because each pool would get the whole budget.
    SameBudget,
    /// The run may get no tool beyond the command line's. sa-launch checks this after reading the agent file.
    WithinGrant,
}

/// The tool that a calling agent needs in order to set the option.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CallerRule {
    Anyone,
    Bash,
    /// `bash`, unless the value holds the arguments of sa-flow.
    BashUnlessWorkflow,
    /// `bash`, unless the caller is a workflow, which passes on only the value that it was launched with.
    BashUnlessInherited,
    /// `write`, if a model chose the options.
    WriteIfDelegated,
    /// The tool depends on what the value resolves to, so sa-launch checks the resolved value.
    Resolved,
}

const ALL: &[RunKind] = &[RunKind::Agent, RunKind::External, RunKind::Command, RunKind::Workflow];
/// The runs whose conversation sa controls through a runner.
const CONVERSATION: &[RunKind] = &[RunKind::Agent];
const AGENTS: &[RunKind] = &[RunKind::Agent, RunKind::External];
const COMMANDS: &[RunKind] = &[RunKind::Command, RunKind::Workflow];
const NOT_COMMAND: &[RunKind] = &[RunKind::Agent, RunKind::External, RunKind::Workflow];
const NOT_EXTERNAL: &[RunKind] = &[RunKind::Agent, RunKind::Command, RunKind::Workflow];

/// One row of the table, with the option's current value.
pub struct OptionPolicy<'a> {
    /// The long flag without its dashes, which is also the JSON key.
    pub name: &'static str,
    pub value: OptionValue<'a>,
    pub resume_rule: ResumeRule,
    pub batch_rule: BatchRule,
    pub caller_rule: CallerRule,
    /// The kinds of run that implement the option. The others reject it.
    pub run_kinds: &'static [RunKind],
}

/// Returns the policy of every option.
///
/// The pattern has no `..` and an unused binding is an error, so a new option does not compile without a row.
#[rustfmt::skip]
#[deny(unused_variables)]
pub fn list_option_policies<'a>(options: &'a LaunchOptions) -> Vec<OptionPolicy<'a>> {
    use {BatchRule::*, CallerRule::*, OptionValue::*, ResumeRule::*};

    let LaunchOptions {
        worktree_cache, protect_path, require_changes,
        task, exec, agent, system, append_system, runner, model, fallback, thinking, tools, write,
        trust, cwd, add_dir, worktree, base, setup, via, name, tag, phase, input, output, schema,
        gate, gate_retries, on_start, on_end, timeout, idle_timeout, max_turns, max_cost,
        max_tokens, jobs, pool, total_cost, total_tokens, after, key, unique, fork, fresh,
        ephemeral, no_project_context, intercom, on_ask, ask_timeout,
        depfile,
        retry_max_time,
        allow_read, allow_env, allow_net, no_sandbox, sandbox,
    } = options;
    let row = |name, value: OptionValue<'a>, resume_rule, batch_rule, caller_rule, run_kinds| {
        OptionPolicy { name, value, resume_rule, batch_rule, caller_rule, run_kinds }
    };

    vec![
        //  name             value                    resume        batch line       caller               run kinds
        row("task",          Text(task),              ClearsKey,    Free,            Anyone,              ALL),
        row("exec",          TextList(exec),          WorkflowOnly, TrustToSet,      BashUnlessWorkflow,  COMMANDS),
        row("agent",         Text(agent),             Fixed,        AgentName,       Resolved,            AGENTS),
        row("system",        Text(system),            Fixed,        Free,            Anyone,              AGENTS),
        row("append-system", TextList(append_system), Fixed,        Free,            Anyone,              AGENTS),
        row("runner",        Runner(runner),          Fixed,        Free,            Anyone,              CONVERSATION),
        row("model",         Text(model),             Mutable,      Free,            Anyone,              CONVERSATION),
        row("fallback",      TextList(fallback),      Mutable,      Free,            Anyone,              CONVERSATION),
        row("thinking",      Thinking(thinking),      Mutable,      Free,            Anyone,              CONVERSATION),
        row("tools",         TextList(tools),         Fixed,        WithinGrant,     Resolved,            CONVERSATION),
        row("write",         Switch(write),           Fixed,        WithinGrant,     Resolved,            NOT_COMMAND),
        row("trust",         Switch(trust),           Mutable,      TrustToSet,      BashUnlessInherited, ALL),
        row("cwd",           Directory(cwd),          Fixed,        InsideDirectory, Resolved,            ALL),
        row("add-dir",       DirectoryList(add_dir),  Fixed,        TrustToSet,      Bash,                ALL),
        row("worktree",      Switch(worktree),        Fixed,        TrustToRemove,   WriteIfDelegated,    ALL),
        row("base",          Text(base),              Fixed,        Free,            Anyone,              ALL),
        row("setup",         Text(setup),             Fixed,        TrustToSet,      Bash,                ALL),
        row("worktree-cache", TextList(worktree_cache), Fixed,      TrustToSet,      Bash,                ALL),
        row("via",           Text(via),               ClearsKey,    TrustToChange,   Bash,                ALL),
        row("allow-read",    DirectoryList(allow_read), ClearsKey,  TrustToSet,      Resolved,            ALL),
        row("allow-env",     TextList(allow_env),     ClearsKey,    TrustToSet,      Resolved,            ALL),
        row("allow-net",     TextList(allow_net),     ClearsKey,    TrustToSet,      Resolved,            ALL),
        row("no-sandbox",    Switch(no_sandbox),      ClearsKey,    TrustToSet,      Bash,                ALL),
        row("sandbox",       Switch(sandbox),         ClearsKey,    TrustToRemove,   Anyone,              ALL),
        row("name",          Text(name),              Fixed,        Free,            Anyone,              ALL),
        row("tag",           TextList(tag),           Mutable,      Append,          Anyone,              ALL),
        row("phase",         Text(phase),             Mutable,      Free,            Anyone,              ALL),
        row("input",         TextList(input),         ClearsKey,    InsideDirectory, Anyone,              ALL),
        row("output",        Text(output),            Mutable,      TrustToSet,      Resolved,            ALL),
        row("depfile",       Text(depfile),           Fixed,        TrustToSet,      Resolved,            ALL),
        row("schema",        Text(schema),            ClearsKey,    SchemaSource,    Anyone,              ALL),
        row("gate",          Text(gate),              ClearsKey,    TrustToChange,   Bash,                ALL),
        row("protect-path",  TextList(protect_path),  Fixed,        Append,          Anyone,              ALL),
        row("require-changes", Switch(require_changes), Fixed,      TrustToRemove,   Anyone,              ALL),
        row("gate-retries",  Count(gate_retries),     Mutable,      Free,            Anyone,              CONVERSATION),
        row("on-start",      Text(on_start),          Mutable,      TrustToSet,      Bash,                ALL),
        row("on-end",        Text(on_end),            Mutable,      TrustToSet,      Bash,                ALL),
        row("timeout",       TimeLimit(timeout),      Mutable,      TrustToRemove,   Anyone,              ALL),
        row("idle-timeout",  TimeLimit(idle_timeout), Mutable,      TrustToRemove,   Anyone,              ALL),
        row("retry-max-time", TimeLimit(retry_max_time), Mutable,   Free,            Anyone,              CONVERSATION),
        row("max-turns",     Count(max_turns),        Mutable,      TrustToRaise,    Anyone,              CONVERSATION),
        row("max-cost",      Dollars(max_cost),       Mutable,      TrustToRaise,    Anyone,              NOT_EXTERNAL),
        row("max-tokens",    Tokens(max_tokens),      Mutable,      TrustToRaise,    Anyone,              NOT_EXTERNAL),
        row("jobs",          PositiveCount(jobs),     Mutable,      Free,            Anyone,              ALL),
        row("pool",          Text(pool),              Mutable,      SameBudget,      Anyone,              ALL),
        row("total-cost",    Dollars(total_cost),     Mutable,      TrustToRaise,    Anyone,              NOT_EXTERNAL),
        row("total-tokens",  Tokens(total_tokens),    Mutable,      TrustToRaise,    Anyone,              NOT_EXTERNAL),
        row("after",         TextList(after),         ClearsKey,    Free,            Anyone,              ALL),
        row("key",           Text(key),               Fixed,        Free,            Anyone,              ALL),
        row("unique",        Switch(unique),          Fixed,        Free,            Anyone,              ALL),
        row("fork",          Text(fork),              Fixed,        ForkSource,      Anyone,              CONVERSATION),
        row("fresh",         Switch(fresh),           Fixed,        Free,            Anyone,              ALL),
        row("ephemeral",     Switch(ephemeral),       Fixed,        Free,            Anyone,              ALL),
        row("no-project-context", Switch(no_project_context), Fixed, TrustToRemove,  Anyone,              CONVERSATION),
        row("intercom",      Switch(intercom),        Fixed,        Free,            Anyone,              NOT_EXTERNAL),
        row("on-ask",        Text(on_ask),            Mutable,      TrustToSet,      Bash,                ALL),
        row("ask-timeout",   TimeLimit(ask_timeout),  Mutable,      TrustToRemove,   Anyone,              ALL),
    ]
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;

    fn build_command() -> Command {
        LaunchOptions::augment_args(Command::new("test").no_binary_name(true))
    }

    fn list_policy_names() -> Vec<&'static str> {
        list_option_policies(&LaunchOptions::default()).iter().map(|policy| policy.name).collect()
    }

    #[test]
    fn table_lists_every_clap_argument() {
        let command = build_command();
        let argument_names: Vec<&str> = command
            .get_arguments()
            .map(|argument| argument.get_long().unwrap_or(argument.get_id().as_str()))
            .collect();
        assert_eq!(list_policy_names(), argument_names);
    }

    #[test]
    fn table_lists_every_json_key() {
        let json = serde_json::to_value(LaunchOptions::default()).unwrap();
        let keys: Vec<&String> = json.as_object().unwrap().keys().collect();
        assert_eq!(keys, list_policy_names());
    }

    #[test]
    fn each_row_holds_the_value_of_its_own_flag() {
        for policy in list_option_policies(&LaunchOptions::default()) {
            let name = policy.name;
            let argument = match policy.value {
                _ if name == "task" => "text".to_owned(),
                OptionValue::Switch(_) => format!("--{name}"),
                OptionValue::Runner(_) => format!("--{name}=pi"),
                OptionValue::Thinking(_) => format!("--{name}=low"),
                _ => format!("--{name}=1"),
            };
            let matches = build_command().get_matches_from([argument]);
            let options = LaunchOptions::from_arg_matches(&matches).unwrap();

            let mut set_policies = list_option_policies(&options);
            set_policies.retain(|policy| policy.value.is_set());
            let set_names: Vec<&str> = set_policies.iter().map(|policy| policy.name).collect();
            assert_eq!(set_names, [name]);
        }
    }
}
