//! Estimates a figure from noisy samples, and the change between two estimates.
//!
//! It works on logarithms, because noise in a latency grows with the latency.

pub const RUNS_MIN: usize = 3;
pub const INTERVALS_MIN: usize = 20;
/// Neighbouring intervals resemble each other, but the means of a few long batches of them are
/// nearly independent.
const BATCHES: usize = 5;
/// A batch must last this many times as long as the noise does.
const BATCH_OVER_CORRELATION_TIME_MIN: f64 = 2.0;
/// Latencies are rounded, so samples can agree better than they were measured.
const MARGIN_MIN: f64 = 0.01;
/// Degrees of freedom, and the quantile of Student's t for a two-sided confidence of 99%.
const T_99: [(f64, f64); 14] = [
    (2.0, 9.925),
    (3.0, 5.841),
    (4.0, 4.604),
    (5.0, 4.032),
    (6.0, 3.707),
    (7.0, 3.499),
    (8.0, 3.355),
    (9.0, 3.250),
    (10.0, 3.169),
    (12.0, 3.055),
    (15.0, 2.947),
    (20.0, 2.845),
    (30.0, 2.750),
    (60.0, 2.660),
];

/// The mean of independent samples of a logarithm.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    mean: f64,
    variance_of_mean: f64,
    freedom: f64,
}

/// The reason for which there is no estimate.
pub type Doubt = &'static str;

impl Estimate {
    pub fn of_runs(values: &[f64]) -> Result<Self, Doubt> {
        if values.len() < RUNS_MIN {
            return Err("needs 3 runs on each side");
        }
        Ok(Self::of_independent(&logarithms(values)?))
    }

    /// The method of batch means, for consecutive intervals of one run.
    pub fn of_intervals(values: &[f64]) -> Result<Self, Doubt> {
        if values.len() < INTERVALS_MIN {
            return Err("too few intervals");
        }
        let logs = logarithms(values)?;
        let batch_length = logs.len() as f64 / BATCHES as f64;
        if batch_length < BATCH_OVER_CORRELATION_TIME_MIN * correlation_time(&logs) {
            return Err("drifts too slowly for so short a run");
        }
        let edge = |batch: usize| batch * logs.len() / BATCHES;
        let means = (0..BATCHES).map(|batch| mean(&logs[edge(batch)..edge(batch + 1)]));
        Ok(Self::of_independent(&Vec::from_iter(means)))
    }

    fn of_independent(logs: &[f64]) -> Self {
        let (count, mean) = (logs.len() as f64, mean(logs));
        let squares = logs.iter().map(|log| (log - mean).powi(2)).sum::<f64>();
        Self { mean, variance_of_mean: squares / (count - 1.0) / count, freedom: count - 1.0 }
    }

    /// The geometric mean.
    pub fn value(self) -> f64 {
        self.mean.exp()
    }

    /// Welch's 99% confidence interval for `after` divided by `self`.
    pub fn ratio_range(self, after: Self) -> [f64; 2] {
        let variance = self.variance_of_mean + after.variance_of_mean;
        let term = |one: Self| one.variance_of_mean.powi(2) / one.freedom;
        let freedom = variance.powi(2) / (term(self) + term(after));
        // Rounding the degrees of freedom down widens the interval, which is the safe side.
        let (_, t) = T_99.into_iter().rfind(|row| row.0 <= freedom).unwrap_or(T_99[0]);
        let margin = (t * variance.sqrt()).max(MARGIN_MIN);
        [-margin, margin].map(|offset| (after.mean - self.mean + offset).exp())
    }
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn logarithms(values: &[f64]) -> Result<Vec<f64>, Doubt> {
    values
        .iter()
        .map(|&value| if value > 0.0 { Ok(value.ln()) } else { Err("has zeros") })
        .collect()
}

/// How many consecutive samples are worth one independent sample, judged by their lag-1
/// autocorrelation.
fn correlation_time(series: &[f64]) -> f64 {
    let mean = mean(series);
    let squares = series.iter().map(|value| (value - mean).powi(2)).sum::<f64>();
    if squares < 1e-12 {
        return 1.0;
    }
    let products = series.windows(2).map(|pair| (pair[0] - mean) * (pair[1] - mean)).sum::<f64>();
    // The second term corrects the estimate, which is too low on a short series.
    let raw = products / squares;
    let correlation = (raw + (1.0 + 3.0 * raw) / series.len() as f64).clamp(0.0, 0.9999);
    (1.0 + correlation) / (1.0 - correlation)
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    type Method = fn(&[f64]) -> Result<Estimate, Doubt>;

    /// Of 2,000 pairs of series, how many were called different, and how many had no verdict. Each
    /// sample keeps `memory` of the last one's deviation, and the spread is about 10%.
    fn outcomes(method: Method, length: usize, memory: f64, factor: f64) -> [usize; 2] {
        let mut random = SmallRng::seed_from_u64(1);
        let mut series = |level: f64| {
            let mut noise = || (0..12).map(|_| random.random::<f64>()).sum::<f64>() - 6.0;
            let mut deviation = noise();
            method(&Vec::from_iter((0..length).map(|_| {
                deviation = memory * deviation + (1.0 - memory * memory).sqrt() * noise();
                level * (0.1 * deviation).exp()
            })))
        };
        let mut counts = [0; 2];
        for _ in 0..2000 {
            match (series(100.0), series(100.0 * factor)) {
                (Ok(before), Ok(after)) => {
                    let [low, high] = before.ratio_range(after);
                    counts[0] += usize::from(low > 1.0 || high < 1.0);
                }
                _ => counts[1] += 1,
            }
        }
        counts
    }

    #[test]
    fn one_distribution_is_rarely_called_different_however_long_its_noise_lasts() {
        for length in [20, 50, 300] {
            for memory in [0.0, 0.5, 0.8, 0.95, 0.99] {
                let [different, _] = outcomes(Estimate::of_intervals, length, memory, 1.0);
                assert!(different <= 50, "{different} with {length} intervals and memory {memory}");
            }
        }
        for runs in [3, 5, 20] {
            let [different, doubted] = outcomes(Estimate::of_runs, runs, 0.0, 1.0);
            assert!(different <= 30 && doubted == 0, "{different} with {runs} runs");
        }
    }

    #[test]
    fn a_shift_is_found() {
        assert!(outcomes(Estimate::of_intervals, 50, 0.0, 1.15)[0] > 1900);
        assert!(outcomes(Estimate::of_intervals, 300, 0.8, 0.8)[0] > 1900);
        assert!(outcomes(Estimate::of_runs, 5, 0.0, 1.5)[0] > 1900);
    }

    #[test]
    fn too_little_data_and_a_trend_give_no_estimate() {
        assert!(Estimate::of_runs(&[1.0, 2.0]).is_err());
        assert!(Estimate::of_intervals(&[1.0; INTERVALS_MIN - 1]).is_err());
        assert!(Estimate::of_intervals(&Vec::from_iter((100..200).map(f64::from))).is_err());
    }

    #[test]
    fn the_range_agrees_with_a_calculation_by_hand() {
        let of = |logs: [f64; 3]| Estimate::of_runs(&logs.map(f64::exp)).unwrap();
        // The variances are 1 and 4, so the standard error is 1.291, with 2.9 degrees of freedom.
        let [low, high] = of([1.0, 2.0, 3.0]).ratio_range(of([3.0, 5.0, 7.0])).map(f64::ln);
        assert!((low + 9.813).abs() < 0.01 && (high - 15.813).abs() < 0.01, "{low} {high}");
    }
}
