//! Creates the store before the first write to it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::context::StoreContext;
use crate::error::Result;
use crate::format::{FORMAT_VERSION, FormatHeader};
use crate::fs::PRIVATE_DIRECTORY_MODE;
use crate::index::file::IndexFile;
use crate::jsonl::writer::encode_line;

/// Does nothing if `format.json` exists.
pub(crate) fn initialize_store(context: &StoreContext) -> Result<()> {
    let format_path = context.layout.get_format_path();
    if format_path.exists() {
        return Ok(());
    }

    let root = &context.layout.root;
    context.fs.create_directory_all(root)?;
    // A directory with other content, such as a home directory, keeps its mode. The store's own
    // entries are private in either case.
    if context.fs.list_names::<String>(root)?.is_empty() {
        let _ = fs::set_permissions(root, Permissions::from_mode(PRIVATE_DIRECTORY_MODE));
        IndexFile::new(context).create_empty_index()?;
    }
    context.fs.replace_file(&format_path, &encode_line(&FormatHeader { format: FORMAT_VERSION }))
}
