//! The timer that ends a driver's wait.
//!
//! A wait with a timeout makes the kernel start a timer, and cancel it again before the event that
//! ended the wait is seen. This one is left running, and is set only when it would ring too late.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
    timerfd_settime,
};

/// Its descriptor must be watched edge-triggered, and need not be read.
#[derive(Debug)]
pub struct Alarm {
    timer: OwnedFd,
    rings_at: Option<Instant>,
}

impl Alarm {
    pub fn new() -> io::Result<Self> {
        let timer = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        Ok(Self { timer, rings_at: None })
    }

    /// Makes it ring at `deadline` or sooner. Returns false if that time has passed, so that the
    /// caller must not wait.
    pub fn ring_by(&mut self, deadline: Option<Instant>) -> io::Result<bool> {
        let Some(deadline) = deadline else { return Ok(true) };
        let now = Instant::now();
        if deadline > now && self.rings_at.is_none_or(|time| time <= now || deadline < time) {
            self.set(deadline - now)?;
            self.rings_at = Some(deadline);
        }
        Ok(deadline > now)
    }

    fn set(&self, delay: Duration) -> io::Result<()> {
        let it_value = Timespec::try_from(delay).map_err(io::Error::other)?;
        let setting = Itimerspec { it_interval: Timespec::default(), it_value };
        timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &setting)?;
        Ok(())
    }
}

impl AsFd for Alarm {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.timer.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_set_again_only_for_an_earlier_deadline() {
        let (mut alarm, now) = (Alarm::new().unwrap(), Instant::now());
        let mut hours_left_after = |hours| {
            assert!(alarm.ring_by(Some(now + Duration::from_hours(hours))).unwrap());
            (rustix::time::timerfd_gettime(&alarm).unwrap().it_value.tv_sec + 1800) / 3600
        };
        assert_eq!([2, 3, 1].map(&mut hours_left_after), [2, 2, 1]);
        assert!(!alarm.ring_by(Some(now)).unwrap());
    }
}
