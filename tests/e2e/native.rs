//! sa-native, driven through its own protocol. The `runners` tests cover what all runners share.

/// Defines a module `name` with one test for each model API.
macro_rules! test_each_api {
    ($name:ident, $body:expr) => {
        mod $name {
            use super::*;

            fn run_with_api(runner: Runner, api: &str) {
                let body: fn(&TestEnvironment) = $body;
                let env = TestEnvironment::new().with_runner(runner).unwrap();
                let provider = if api == "anthropic" { api } else { "openai" };
                env.add_config(&format!("providers.{provider}.api = {api:?}"));
                body(&env);
            }

            #[test]
            fn chat_api() {
                run_with_api(Runner::NativeOpenai, "openai");
            }

            #[test]
            fn responses_api() {
                run_with_api(Runner::NativeOpenai, "responses");
            }

            #[test]
            fn anthropic_api() {
                run_with_api(Runner::NativeAnthropic, "anthropic");
            }
        }
    };
}

mod agent;
mod compaction;
mod events;
mod file_changes;
mod inexact_calls;
mod model_apis;
mod protocol;
mod search_scope;
mod session;
mod system_prompt;
mod tools;

use agent::{NativeAgent, build_agent_command, run_single_prompt};
use sa_tests::*;

use crate::support::assert_contains;

const ALL_TOOLS: [&str; 2] = ["--tools", "read,grep,find,ls,bash,edit,write"];
