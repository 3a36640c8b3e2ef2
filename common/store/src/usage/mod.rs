//! The usage that is kept outside the runs' directories, and so outlives sa-gc.

pub(crate) mod archive;
pub(crate) mod daily_cost;
