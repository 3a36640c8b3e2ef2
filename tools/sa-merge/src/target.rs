//! The repository and the branch that the runs are merged into.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use sa_cli::print_diagnostic;
use sa_git::{Branch, Checkout, CommitId, CommitIdentity, Repository};

use crate::args::Args;
use crate::error::{MergeError, MergeResult};

pub struct MergeTarget {
    pub repository: Repository,
    pub branch: Branch,
    /// Where the branch starts if it does not exist.
    pub onto: CommitId,
    pub checkout: Checkout,
    pub checkout_root: PathBuf,
    /// The current directory, relative to `checkout_root`.
    pub subdirectory: PathBuf,
}

impl MergeTarget {
    /// Validates everything that does not depend on the runs, because the wait for them can take hours.
    pub fn from_args(args: &Args) -> MergeResult<Self> {
        sa_git::check_merge_support()?;
        let checkout = Checkout::new(Path::new("."));
        let checkout_root = checkout.find_root().map_err(MergeError::NoCheckout)?;
        let repository = checkout.find_repository()?;
        let subdirectory = OsString::from_vec(checkout.read_prefix()?).into();
        let branch = Branch::open_in(&repository, &args.branch)?;

        let revision = args.onto.as_deref().unwrap_or("HEAD");
        let Some(onto) = checkout.resolve_commit(revision) else {
            return Err(MergeError::UnknownRevision { revision: revision.to_owned() });
        };
        // Not an error: the revision may have moved since an interrupted call with the same arguments.
        if args.onto.is_some()
            && branch.read_tip().is_some_and(|tip| !repository.is_ancestor(&onto, &tip))
        {
            print_diagnostic(format!(
                "branch {} exists and does not contain --onto {revision}; extending it from its tip",
                args.branch
            ));
        }

        let target = Self { repository, branch, onto, checkout, checkout_root, subdirectory };
        target.read_identity()?;
        Ok(target)
    }

    /// Returns the user's identity with the current time.
    pub fn read_identity(&self) -> MergeResult<CommitIdentity> {
        CommitIdentity::read_from_checkout(&self.checkout).map_err(MergeError::NoIdentity)
    }
}
