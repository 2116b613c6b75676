//! The simulator's random numbers.
//!
//! A seed must give the same study in every release, which `rand` does not promise of its
//! generators. This one is wyrand.

pub struct Rng(u64);

impl Rng {
    pub fn with_seed(seed: u64) -> Self {
        Self(seed)
    }

    /// Uniform, from 0 up to but not including 1.
    pub fn f64(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x2d35_8dcc_aa6c_78a5);
        let product = u128::from(self.0) * u128::from(self.0 ^ 0x8bb8_4b93_962e_acc9);
        let bits = product as u64 ^ (product >> 64) as u64;
        ((bits >> 1) as f64 / (1u64 << 63) as f64).min(1f64.next_down())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_is_wyrand() {
        let (mut own, mut reference) = (super::Rng::with_seed(7), fastrand::Rng::with_seed(7));
        assert!((0..1000).all(|_| own.f64() == reference.f64()));
    }
}
