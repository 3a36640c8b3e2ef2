//! The parameters that start, resume or fork a Codex thread. They contain all of the run's restrictions.

use std::collections::BTreeMap;
use std::path::Path;

use sa_config::tool_names::READ_TOOLS;
use sa_store::{AgentRequest, ToolSet};
use serde::Serialize;

use crate::codex::exec_server::EnvironmentSelection;
use crate::codex::mcp::McpServerConfig;

/// The first five add MCP servers or tools, start turns, or keep state beyond the run.
const DISABLED_FEATURES: [&str; 8] = [
    "apps",
    "plugins",
    "goals",
    "memories",
    "image_generation",
    // Its messages are not part of the final reply. Some models have the tool regardless of this feature.
    "send_message_to_user_async",
    // A steer would cancel the current reply, whose tokens would not be reported.
    "instant_interrupt",
    // A refused connection would be retried indefinitely.
    "unbounded_connection_retries",
];
/// The features that read files.
const FILE_FEATURES: [&str; 2] = ["shell_tool", "view_image"];
/// The name of the permission profile of a read-only run.
const READ_ONLY_PROFILE: &str = "sa";

/// Returns whether `tools` selects the sandbox that can write. Codex changes files through its shell, so `bash`
/// and `write` cannot be granted separately.
pub fn allows_writing(tools: &ToolSet) -> bool {
    tools.has_tool("bash") && tools.has_tool("write")
}

/// Codex also reads files through its shell.
pub fn needs_shell(tools: &ToolSet) -> bool {
    tools.has_shell() || READ_TOOLS.iter().any(|tool| tools.has_tool(tool))
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ThreadParams {
    #[serde(flatten)]
    pub source: ThreadSource,
    approval_policy: &'static str,
    pub model: Option<String>,
    base_instructions: Option<String>,
    pub developer_instructions: Option<String>,
    pub config: ConfigOverrides,
    #[serde(flatten)]
    sandbox: Sandbox,
    #[serde(flatten)]
    pub environment: Option<EnvironmentSelection>,
}

impl ThreadParams {
    pub fn new(
        source: ThreadSource,
        model: Option<String>,
        agent: &AgentRequest,
        developer_instructions: Option<String>,
        granted_tools: &ToolSet,
        codex_directory: &Path,
    ) -> Self {
        let mut config = ConfigOverrides::new(granted_tools);
        let sandbox = if allows_writing(granted_tools) {
            let directories = agent.extra_directories.iter();
            config.writable_roots = directories.map(|path| path.display().to_string()).collect();
            Sandbox::Mode("workspace-write")
        } else {
            config.read_only = Some(ReadOnlyOverrides::new(codex_directory));
            Sandbox::Profile(READ_ONLY_PROFILE)
        };
        Self {
            source,
            approval_policy: "never",
            model,
            base_instructions: agent.system_prompt.clone(),
            developer_instructions,
            config,
            sandbox,
            environment: None,
        }
    }

    /// Replaces Codex's own sandbox, which cannot start inside another, with the exec server's.
    pub fn select_environment(&mut self, environment: EnvironmentSelection) {
        self.environment = Some(environment);
        self.sandbox = Sandbox::Mode("danger-full-access");
        self.config.read_only = None;
        self.config.writable_roots.clear();
        // Both read the user's profile, which is outside the sandbox.
        self.config.allow_login_shell = Some(false);
        self.config.features.insert("features.shell_snapshot".to_owned(), false);
    }
}

#[derive(Clone, Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum ThreadSource {
    /// Has no `cwd`, with which Codex would save the checkout as trusted in the user's settings.
    New {
        experimental_raw_events: bool,
    },
    /// Requesting `initial_turns_page` makes Codex report the thread's earlier token usage.
    Resume {
        thread_id: String,
        exclude_turns: bool,
        initial_turns_page: PageRequest,
        /// Replaces the directory that the thread has saved.
        #[serde(skip_serializing_if = "Option::is_none")]
        cwd: Option<String>,
    },
    Fork {
        thread_id: String,
        exclude_turns: bool,
        cwd: String,
    },
}

#[derive(Clone, Serialize)]
pub struct PageRequest {
    pub limit: u32,
}

#[derive(Clone, Serialize)]
enum Sandbox {
    #[serde(rename = "sandbox")]
    Mode(&'static str),
    #[serde(rename = "permissions")]
    Profile(&'static str),
}

/// Overrides of Codex's config.toml. A dotted key replaces only that setting of its table.
#[derive(Clone, Serialize)]
pub struct ConfigOverrides {
    web_search: WebSearchMode,
    #[serde(rename = "agents.enabled")]
    enable_subagents: bool,
    /// Also applies to `request_user_input_async`. No user would answer the questions.
    #[serde(rename = "tools.experimental_request_user_input.enabled")]
    enable_questions: bool,
    /// Keys of the form `features.NAME`.
    #[serde(flatten)]
    features: BTreeMap<String, bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project_doc_max_bytes: Option<u64>,
    #[serde(rename = "skills.include_instructions", skip_serializing_if = "Option::is_none")]
    pub include_skills: Option<bool>,
    #[serde(rename = "sandbox_workspace_write.writable_roots")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    writable_roots: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    allow_login_shell: Option<bool>,
    #[serde(flatten)]
    read_only: Option<ReadOnlyOverrides>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub mcp_servers: BTreeMap<String, McpServerConfig>,
}

impl ConfigOverrides {
    fn new(granted_tools: &ToolSet) -> Self {
        let web_search = if !granted_tools.has_tool("web_search") {
            WebSearchMode::Disabled
        } else if granted_tools.has_tool("web_fetch") {
            WebSearchMode::Live
        } else {
            WebSearchMode::Cached
        };

        let mut disabled_features = Vec::from(DISABLED_FEATURES);
        if !needs_shell(granted_tools) {
            disabled_features.extend(FILE_FEATURES);
        }
        let features = disabled_features.iter().map(|name| (format!("features.{name}"), false));

        Self {
            web_search,
            enable_subagents: false,
            enable_questions: false,
            features: features.collect(),
            project_doc_max_bytes: None,
            include_skills: None,
            writable_roots: Vec::new(),
            allow_login_shell: None,
            read_only: None,
            mcp_servers: BTreeMap::new(),
        }
    }
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "snake_case")]
enum WebSearchMode {
    Disabled,
    Cached,
    Live,
}

/// A custom read-only sandbox. A command that the user's rules always allow runs outside Codex's plain read-only
/// sandbox, but inside one that denies a file. The denied file holds Codex's credentials.
#[derive(Clone, Serialize)]
struct ReadOnlyOverrides {
    default_permissions: &'static str,
    #[serde(rename = "permissions.sa")]
    profile: PermissionProfile,
    /// False removes the variables that are named like keys from the environment of commands.
    #[serde(rename = "shell_environment_policy.ignore_default_excludes")]
    ignore_default_excludes: bool,
    /// The snapshot would restore those variables.
    #[serde(rename = "features.shell_snapshot")]
    enable_shell_snapshot: bool,
}

impl ReadOnlyOverrides {
    fn new(codex_directory: &Path) -> Self {
        let credentials_path = codex_directory.join("auth.json").display().to_string();
        let filesystem = BTreeMap::from([(":root".to_owned(), "read"), (credentials_path, "deny")]);
        Self {
            default_permissions: READ_ONLY_PROFILE,
            profile: PermissionProfile { filesystem },
            ignore_default_excludes: false,
            enable_shell_snapshot: false,
        }
    }
}

#[derive(Clone, Serialize)]
struct PermissionProfile {
    /// The access to each path.
    filesystem: BTreeMap<String, &'static str>,
}
