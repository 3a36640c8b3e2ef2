//! Keeps the end of a command's output, which is where the command reports its error.

use crate::child::PipedChild;

const MAX_TAIL_BYTES: usize = 16 << 10;

/// Moves the buffered stdout and stderr of `child` to `output_tail`, and keeps only its last 16 KiB.
pub fn collect_output_tail(child: &mut PipedChild, output_tail: &mut Vec<u8>) {
    output_tail.append(&mut child.stdout);
    output_tail.append(&mut child.stderr);
    output_tail.drain(..output_tail.len().saturating_sub(MAX_TAIL_BYTES));
}
