//! Runs rounds of measurements, and prints them as Markdown tables.

use anyhow::Result;

pub const ROUNDS: usize = 7;

/// `MUSTER_ROUNDS` replaces the usual number, for a quick look.
fn rounds(usual: usize) -> usize {
    std::env::var("MUSTER_ROUNDS").ok().and_then(|text| text.parse().ok()).unwrap_or(usual)
}

/// One value for each round.
#[derive(Clone, Debug, Default)]
pub struct Series(Vec<f64>);

/// Measures each contender in turn, round after round. Returns each one's columns.
pub fn alternate<C, const N: usize>(
    rounds: usize,
    contenders: &mut [C],
    mut measure: impl FnMut(&mut C) -> Result<[f64; N]>,
) -> Result<Vec<[Series; N]>> {
    let mut all = vec![[(); N].map(|()| Series::default()); contenders.len()];
    for _ in 0..self::rounds(rounds) {
        for (contender, columns) in contenders.iter_mut().zip(&mut all) {
            columns
                .iter_mut()
                .zip(measure(contender)?)
                .for_each(|(column, value)| column.0.push(value));
        }
    }
    Ok(all)
}

impl Series {
    /// Divides round by round, so that whatever slows a whole round cancels out.
    pub fn over(&self, other: &Self) -> Self {
        self.with(other, |own, other| own / other)
    }

    pub fn inverse(&self) -> Self {
        Self(self.0.iter().map(|value| value.recip()).collect())
    }

    pub fn with(&self, other: &Self, join: fn(f64, f64) -> f64) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(&own, &other)| join(own, other)).collect())
    }

    /// Returns the low value, the median and the high value, leaving out a tenth at each end.
    pub fn spread(&self) -> [f64; 3] {
        let mut values = self.0.clone();
        values.sort_by(f64::total_cmp);
        [values.len() / 10, values.len() / 2, values.len() - 1 - values.len() / 10]
            .map(|index| values[index])
    }
}

impl std::fmt::Display for Series {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let [low, median, high] = self.spread();
        let places = [100.0, 3.0].into_iter().filter(|&bound| median < bound).count();
        write!(out, "{median:.places$} ({low:.places$} to {high:.places$})")
    }
}

/// Prints a table's header. `columns` has the titles, separated by `|`.
pub fn head(columns: &str) {
    println!("\n| {columns} |\n|{}", "---|".repeat(columns.split('|').count()));
}

/// Prints io_uring's CPU relative to epoll's, from each contender's name and cost, if both have run.
pub fn compare_drivers(costs: impl Iterator<Item = (impl AsRef<str>, Series)>) {
    let costs = Vec::from_iter(costs);
    let of = |io| costs.iter().find(|(name, _)| name.as_ref() == format!("Muster, {io}"));
    if let (Some((_, uring)), Some((_, epoll))) = (of("uring"), of("epoll")) {
        println!("\nio_uring's CPU over epoll's: {}", uring.over(epoll));
    }
}
