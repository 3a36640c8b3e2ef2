//! Random bytes from the kernel.

use std::io;

/// Fills `buffer`, which must have at most 256 bytes.
///
/// The getrandom crate is not used: in a static build it caches a descriptor of `/dev/urandom`, which a forked
/// daemon has closed and may have reused.
pub fn fill_random(buffer: &mut [u8]) -> io::Result<()> {
    // SAFETY: the pointer and the length describe `buffer`.
    if unsafe { libc::getentropy(buffer.as_mut_ptr().cast(), buffer.len()) } != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

/// Seeds the generator from which tempfile takes its names. Otherwise all forks of one process would use the same
/// sequence of names, and one could delete a path that another has just created again.
pub(crate) fn reseed_temp_names() -> io::Result<()> {
    let mut seed = [0; 8];
    fill_random(&mut seed)?;
    fastrand::seed(u64::from_ne_bytes(seed));
    Ok(())
}
