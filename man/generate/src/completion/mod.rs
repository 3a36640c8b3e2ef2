//! Generates the completion scripts for bash, zsh and fish.
//!
//! clap_complete is not used. Its static scripts cannot complete run ids or agent names, which change all the
//! time, and its dynamic engine is unstable and would have to be linked into every tool.

mod bash;
mod candidates;
mod fish;
mod zsh;

use std::path::PathBuf;

use clap::Command;

/// Returns the script of `tool` for each shell, with the path from which that shell loads it.
pub fn render_scripts(tool: &Command) -> [(PathBuf, String); 3] {
    let name = tool.get_name();
    [
        (format!("completions/bash/{name}").into(), bash::render_script(tool)),
        (format!("completions/zsh/_{name}").into(), zsh::render_script(tool)),
        (format!("completions/fish/{name}.fish").into(), fish::render_script(tool)),
    ]
}
