//! Random bytes from the kernel.

use std::io;

/// Returns unpredictable bytes, fit for keys and seeds.
pub fn random_bytes<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(bytes)
}
