//! Reports the server's state to systemd.

pub use sd_notify::NotifyState as State;

/// Does nothing unless `NOTIFY_SOCKET` is set. Follow `State::Reloading` with `State::Ready`.
pub fn notify(state: State) {
    // systemd uses this time to match a reload to its request.
    let time = matches!(state, State::Reloading).then(State::monotonic_usec_now);
    let message = Vec::from_iter(std::iter::once(state).chain(time.and_then(Result::ok)));
    if let Err(error) = sd_notify::notify(&message) {
        tracing::warn!("cannot send {} to NOTIFY_SOCKET: {error}", message[0]);
    }
}
