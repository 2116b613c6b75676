//! Holds signals back from a thread, such as one that is about to `exec`.

/// While they are blocked, signals wait, even through an `exec`.
pub fn set_signals_blocked(signals: &[i32], is_blocked: bool) {
    let how = if is_blocked { libc::SIG_BLOCK } else { libc::SIG_UNBLOCK };
    let mut set = std::mem::MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set before the other calls read it.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        signals.iter().for_each(|&signal| _ = libc::sigaddset(set.as_mut_ptr(), signal));
        libc::pthread_sigmask(how, set.as_ptr(), std::ptr::null_mut());
    }
}
