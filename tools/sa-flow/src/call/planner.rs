//! Validates the calls of one attempt, and enforces `--max-agents`.

use std::path::Path;

use sa_cli::launch::workflow::DEFAULT_MAX_CALL_COUNT;
use sa_store::Digest;

use crate::call::agent_type::{AgentTypeResolver, ResolvedAgent};
use crate::call::command::CommandCall;
use crate::call::digest::DigestAllocator;
use crate::call::error::CallError;
use crate::call::options::{AgentCall, AgentRunOptions, CallDefaults};
use crate::settlement::RequestId;

/// Identifies a call.
#[derive(Clone, Copy)]
pub struct CallId {
    /// Valid within one attempt.
    pub request_id: RequestId,
    /// Stable across attempts.
    pub digest: Digest,
    /// Equal for a call and its retries.
    pub retry_digest: Digest,
}

/// A call that is ready to be replayed or launched.
pub struct PlannedCall {
    pub id: CallId,
    pub options: AgentRunOptions,
}

impl PlannedCall {
    /// Returns whether the call is one of `runs.host()`.
    pub fn is_command(&self) -> bool {
        !self.options.shared.exec.is_empty()
    }
}

pub struct CallPlanner {
    defaults: CallDefaults,
    agent_types: AgentTypeResolver,
    digests: DigestAllocator,
    call_count: u32,
}

impl CallPlanner {
    pub fn new(defaults: CallDefaults) -> Self {
        Self {
            defaults,
            agent_types: AgentTypeResolver::default(),
            digests: DigestAllocator::default(),
            call_count: 0,
        }
    }

    /// A rejected call uses no digest, and does not count toward `--max-agents`.
    pub fn plan_call(
        &mut self,
        request_id: RequestId,
        call: AgentCall,
    ) -> Result<PlannedCall, CallError> {
        self.check_call_count()?;

        let agent = self.resolve_agent(&call)?;
        let content_digest = call.compute_content_digest(agent.as_ref());
        let retry_digest = call.compute_retry_digest();
        let options = call.into_run_options(agent, &self.defaults)?;

        self.call_count += 1;
        let digest = self.digests.allocate_digest(request_id, content_digest);
        Ok(PlannedCall { id: CallId { request_id, digest, retry_digest }, options })
    }

    /// The journal never contains a command, so its digest needs no occurrence number.
    pub fn plan_command(
        &mut self,
        request_id: RequestId,
        call: CommandCall,
    ) -> Result<PlannedCall, CallError> {
        self.check_call_count()?;

        let digest = call.compute_digest();
        let options = call.into_run_options()?;
        self.call_count += 1;
        Ok(PlannedCall { id: CallId { request_id, digest, retry_digest: digest }, options })
    }

    fn check_call_count(&self) -> Result<(), CallError> {
        let max_agents = self.defaults.settings.max_agents;
        let max_call_count = max_agents.map_or(DEFAULT_MAX_CALL_COUNT, u32::from);
        if self.call_count >= max_call_count {
            return Err(CallError::TooManyCalls { max_call_count });
        }
        Ok(())
    }

    /// Records that `request_id` got no answer. Does nothing if that request is not a call.
    pub fn mark_unanswered(&mut self, request_id: RequestId) {
        self.digests.release_digest(request_id);
    }

    fn resolve_agent(&mut self, call: &AgentCall) -> Result<Option<ResolvedAgent>, CallError> {
        let Some(agent_type) = &call.agent_type else { return Ok(None) };
        let working_directory = call.cwd.as_deref().unwrap_or(Path::new("."));
        self.agent_types.resolve_agent_type(agent_type, working_directory)
    }
}
