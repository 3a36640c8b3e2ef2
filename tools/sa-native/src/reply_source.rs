//! The source of an agent's replies: a provider's server or a mock model.

use sa_cli::Error;
use sa_model::NativeModel;

use crate::api::client::{CompletedReply, ModelClient, RequestError};
use crate::api::request::ModelRequest;
use crate::args::Args;
use crate::control::Controller;
use crate::events::ReplyOutcome;
use crate::message::{Reply, StopReason};
use crate::mock::client::MockClient;

pub enum ReplySource {
    Server(ModelClient),
    Mock(MockClient),
}

impl ReplySource {
    pub fn new(model: NativeModel, args: &Args) -> sa_cli::Result<Self> {
        let Some(mock) = model.mock.clone() else {
            let client = ModelClient::new(model, args.thinking_level).map_err(Error::new_usage)?;
            return Ok(Self::Server(client));
        };
        let result = MockClient::new(model, &mock, args.schema_path.as_deref());
        Ok(Self::Mock(result.map_err(Error::new_usage)?))
    }

    pub fn get_model(&self) -> &NativeModel {
        match self {
            Self::Server(client) => client.get_model(),
            Self::Mock(client) => client.get_model(),
        }
    }

    /// See [`ModelClient::send_request`].
    pub fn send_request(
        &mut self,
        request: &ModelRequest,
        controller: &mut Controller,
        report_attempt: &mut dyn FnMut(&NativeModel, &Reply, ReplyOutcome),
    ) -> Result<CompletedReply, RequestError> {
        let mock = match self {
            Self::Server(client) => {
                return client.send_request(request, controller, report_attempt);
            }
            Self::Mock(mock) => mock,
        };

        let reply = mock.generate_reply(request.messages).inspect_err(|error| {
            let outcome = ReplyOutcome::Failed(&error.message);
            report_attempt(mock.get_model(), &Reply::default(), outcome);
        })?;
        let stop_reason =
            if reply.has_tool_calls() { StopReason::ToolUse } else { StopReason::EndTurn };
        Ok(CompletedReply { reply, stop_reason })
    }
}
