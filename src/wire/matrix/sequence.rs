//! Packet numbers, which wrap.

/// A sender keeps fewer than this many packets past the peer's next expected number.
pub const WINDOW: u16 = 256;

/// A packet number. It wraps, so two are compared only by their distance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sequence(pub u16);

impl Sequence {
    pub fn plus(self, count: u16) -> Self {
        Self(self.0.wrapping_add(count))
    }

    pub fn previous(self) -> Self {
        Self(self.0.wrapping_sub(1))
    }

    /// How far this is past `base`, or `None` if it lies before it.
    pub fn past(self, base: Self) -> Option<u16> {
        let distance = self.0.wrapping_sub(base.0);
        (distance < 0x8000).then_some(distance)
    }
}
