//! Computes each part of a run into a value, then builds its `Request` and `Record`.

use sa_cli::launch::checks::{check_caller_tools, check_run_kind};
use sa_cli::{Error, Result};
use sa_os::installation::find_tool;
use sa_runner::mcp::get_served_tools;
use sa_store::{PoolId, Record, Request, Run, RunKind, WaitCondition};

use crate::items::RunItem;
use crate::resolve::agent_file::AgentFileLoader;
use crate::resolve::budget::{BudgetReader, BudgetScope};
use crate::resolve::client::resolve_client;
use crate::resolve::context::LaunchContext;
use crate::resolve::dependencies::DependencyResolver;
use crate::resolve::depfile::resolve_depfile;
use crate::resolve::error::ResolveError;
use crate::resolve::inputs::RunInputs;
use crate::resolve::key::KeyHasher;
use crate::resolve::limits::{resolve_gate, resolve_hooks, resolve_launcher, resolve_limits};
use crate::resolve::new_run::build_new_defaults;
use crate::resolve::output::{OutputResolver, SchemaLoader};
use crate::resolve::pool::{PoolPlanner, get_default_pool_size};
use crate::resolve::resolved::ResolvedRun;
use crate::resolve::resumed_run::build_resumed_defaults;
use crate::resolve::sandbox::{check_sandbox_support, resolve_sandbox};
use crate::resolve::sandbox_nesting::{check_nested_request, check_option_files};
use crate::resolve::task::Task;
use crate::resolve::task_resolver::TaskResolver;
use crate::resolve::work::agent::AgentResolver;
use crate::resolve::work::command::resolve_command;
use crate::resolve::work::external::resolve_external_agent;
use crate::resolve::work::grant::find_tool_limit;
use crate::resolve::work::types::{ResolvedWork, WorkConstraints};
use crate::resolve::worktree::WorktreeResolver;
use crate::reuse::finder::{ReuseFinders, ReuseLookup};

/// The steps that keep state from one item of an invocation to the next.
pub struct ResolvePipeline<'a> {
    context: &'a LaunchContext,
    agent_files: AgentFileLoader,
    schemas: SchemaLoader,
    outputs: OutputResolver,
    pools: PoolPlanner,
    dependencies: DependencyResolver,
    tasks: TaskResolver,
    budgets: BudgetReader,
    worktrees: WorktreeResolver,
    agents: AgentResolver,
    keys: KeyHasher,
    finders: ReuseFinders<'a>,
}

impl<'a> ResolvePipeline<'a> {
    pub fn new(context: &'a LaunchContext) -> Self {
        Self {
            context,
            agent_files: AgentFileLoader::default(),
            schemas: SchemaLoader::default(),
            outputs: OutputResolver::default(),
            pools: PoolPlanner::new(&context.invocation),
            dependencies: DependencyResolver::default(),
            tasks: TaskResolver::default(),
            budgets: BudgetReader::default(),
            worktrees: WorktreeResolver::default(),
            agents: AgentResolver::new(context),
            keys: KeyHasher::default(),
            finders: ReuseFinders::new(&context.store),
        }
    }

    pub fn get_pool_planner(&self) -> &PoolPlanner {
        &self.pools
    }

    /// Returns `None` if the task is empty and `--allow-empty` accepts that.
    pub fn resolve_new_run(&mut self, item: RunItem) -> Result<Option<ResolvedRun>> {
        let context = self.context;
        let options = item.options;
        check_caller_tools(options, &context.caller, context.get_origin())?;
        check_option_files(context, options)?;
        let defaults = build_new_defaults(context, item, &mut self.agent_files)?;
        let inputs = RunInputs { context, options, item: item.text, defaults: &defaults };
        let Some(mut run) = self.resolve_run(inputs)? else { return Ok(None) };

        if let Some(key) = &options.key {
            let run_key = self.keys.compute_key(inputs, key, &run)?;
            run.record.key = Some(run_key.digest);
            run.key = Some(run_key);
        }
        if context.invocation.is_batch() {
            self.dependencies.check_line_order(inputs)?;
            self.register_batch_run(&run)?;
        }
        Ok(Some(run))
    }

    /// Resolves the next attempt of `run`. Returns `None` as `resolve_new_run` does.
    pub fn resolve_next_attempt(
        &mut self,
        run: &Run,
        ended_record: &Record,
    ) -> Result<Option<ResolvedRun>> {
        let context = self.context;
        let options = &context.invocation.options;
        context.caller.require_control(run)?;
        check_caller_tools(options, &context.caller, context.get_origin())?;
        check_option_files(context, options)?;
        let defaults = build_resumed_defaults(context, run, ended_record)?;
        self.resolve_run(RunInputs { context, options, item: None, defaults: &defaults })
    }

    fn resolve_run(&mut self, inputs: RunInputs) -> Result<Option<ResolvedRun>> {
        let RunInputs { context, options, defaults, .. } = inputs;
        check_run_kind(options, inputs.get_kind())?;
        if options.unique && defaults.record.name.is_none() {
            return Err(ResolveError::UniqueWithoutName.into());
        }

        let client = resolve_client(inputs)?;
        let sandbox = resolve_sandbox(inputs)?;
        let limits = resolve_limits(inputs);
        let hooks = resolve_hooks(inputs);
        let gate = resolve_gate(inputs)?;
        let schema = self.schemas.resolve_schema(inputs)?;
        let mut output = self.outputs.resolve_output(inputs)?;
        let pool = self.pools.assign_pool(inputs)?;
        let dependency_ids = self.dependencies.resolve_dependencies(inputs)?;
        let launcher = resolve_launcher(inputs)?;

        let budget_scope = BudgetScope {
            run_budget: limits.budget,
            pool_id: pool.pool_id,
            pool_overrides: pool.pool_id.map_or_default(|id| self.pools.get_budget_overrides(id)),
        };
        if let Some(previous) = &defaults.previous {
            self.budgets.check_remaining_budget(inputs, budget_scope, &previous.record)?;
        }

        let Some(mut task) = self.tasks.resolve_task(inputs, &dependency_ids)? else {
            return Ok(None);
        };
        let base_run_id =
            options.base.as_ref().and_then(|name| self.dependencies.find_batch_run(name));
        let worktree = self.worktrees.resolve_worktree(inputs, base_run_id, &dependency_ids)?;
        let tool_limit = find_tool_limit(inputs, &mut self.agent_files)?;
        let constraints = WorkConstraints {
            limits: &limits,
            budget_scope,
            schema: schema.as_ref(),
            worktree: worktree.as_ref(),
            tool_limit: tool_limit.as_ref(),
            is_remote: launcher.is_some(),
            has_sandbox: sandbox.is_some(),
        };
        let work = self.resolve_work(inputs, constraints, &mut task)?;
        resolve_depfile(inputs, &mut self.outputs, output.as_mut(), &work)?;

        let mut record = build_record(inputs, &work, &task, pool.pool_id);
        record.pool_name = pool.pool_name;
        record.output_path = output.as_ref().map(|output| output.path.clone());
        record.waiting_for = (!dependency_ids.is_empty()).then_some(WaitCondition::Dependencies);
        record.client = client;
        let mut placeholders = task.placeholders;
        if let Some(previous) = &defaults.previous {
            placeholders.extend(&previous.placeholders);
        }
        placeholders.extend(work.argument_placeholders);

        let request = Request {
            work: work.work,
            grant: work.grant,
            ancestor_ids: defaults.ancestor_ids.clone(),
            remaining_depth: defaults.remaining_depth,
            dependency_ids,
            placeholders,
            refreshed_inputs: task.refreshed_inputs,
            limits,
            launcher,
            worktree,
            schema,
            gate,
            output,
            hooks,
            intercom: defaults.intercom || options.intercom,
            sandbox,
        };
        check_mcp_installed(record.kind, &request)?;
        check_nested_request(inputs, &request)?;
        check_sandbox_support(record.kind, &request)?;

        let snapshot =
            request.worktree.as_ref().and_then(|worktree| self.worktrees.find_snapshot(worktree));
        Ok(Some(ResolvedRun {
            snapshot,
            record,
            request,
            task: task.bytes,
            images: task.images,
            transcript: work.transcript,
            pool_settings: pool.settings,
            default_pool_size: get_default_pool_size(&context.config),
            is_unique: options.unique,
            key: None,
        }))
    }

    /// Resolves what the run executes. Instructions that cannot go into a system prompt are added to `task`.
    fn resolve_work(
        &mut self,
        inputs: RunInputs,
        constraints: WorkConstraints,
        task: &mut Task,
    ) -> Result<ResolvedWork> {
        match inputs.get_kind() {
            RunKind::Agent => {
                self.agents.resolve_agent(inputs, constraints, &mut self.budgets, task)
            }
            RunKind::External => {
                resolve_external_agent(inputs, constraints, &mut self.budgets, task)
            }
            RunKind::Command | RunKind::Workflow => resolve_command(inputs),
        }
    }

    /// If the line's key matches an existing run, later lines depend on that run, so that their keys match too.
    fn register_batch_run(&mut self, run: &ResolvedRun) -> Result<()> {
        let Some(name) = &run.record.name else { return Ok(()) };
        let mut run_id = run.record.id;
        if let Some(key) = &run.key
            && let ReuseLookup::Reusable(reused_record) =
                self.finders.get_finder(key, Vec::new).find_reusable_run(key.digest)?
        {
            run_id = reused_record.id;
        }
        self.dependencies.register_batch_run(name.clone(), run_id);
        Ok(())
    }
}

fn build_record(
    inputs: RunInputs,
    work: &ResolvedWork,
    task: &Task,
    pool_id: Option<PoolId>,
) -> Record {
    let mut record = inputs.defaults.record.clone();
    record.runner = work.runner_name.clone();
    record.model = work.model.clone();
    record.pool_id = pool_id;
    if let Some(title) = &work.title {
        record.title = title.clone();
    } else if record.title.is_empty() {
        record.title = task.title.clone();
    }
    record
}

/// sa-mcp provides an agent's intercom and delegation tools.
fn check_mcp_installed(kind: RunKind, request: &Request) -> Result<()> {
    if kind == RunKind::Agent && !get_served_tools(request).is_empty() {
        find_tool("sa-mcp").map_err(Error::new_usage)?;
    }
    Ok(())
}
