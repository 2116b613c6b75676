//! A ticket's window: the unevenness that it accepts, which is the expected cost of waiting longer.

use std::ops::{Add, Mul};

use super::traffic::Traffic;
use super::{Micros, Policy, Shape, Tuning};

// The constants come from simulation, on the tuning seeds.

/// The part of a window over which the density of ratings is averaged.
const REACH: f64 = 0.35;
/// The reciprocal of the density of players at a typical rating, in points.
const TYPICAL_POINTS: f64 = 500.0;
/// The window's linear and quadratic growth, scaled by `points_per_second`. Both cut long waits.
const SLOPE: f64 = 0.4;
const CURVE: f64 = 0.045;
/// Extra width that a window gains by the longest wait, when any match must be taken.
const LATE_POINTS: f64 = 100.0;
/// Over a window narrower than this the density is constant, and all its growth shrinks with it.
const NARROW_POINTS: f64 = 2.0;

/// What decides the window of a ticket that arrives now.
#[derive(Clone, Copy)]
pub struct Conditions<'a> {
    pub shape: Shape,
    pub tuning: &'a Tuning,
    pub traffic: &'a Traffic,
    /// The `points_per_second` in force.
    pub price: f64,
}

/// In `t` seconds the window will be `points + slope * t + curve * t * t` wide.
#[derive(Clone, Copy, Debug, Default)]
pub struct Window {
    pub points: f64,
    slope: f64,
    curve: f64,
}

impl Window {
    /// The window of a ticket that arrives now.
    pub fn new(conditions: Conditions, now: Micros, points: f64) -> Self {
        let Conditions { shape, tuning, traffic, price } = conditions;
        if tuning.policy == Policy::FirstCome {
            return Self { points: 0.0, slope: 1.0, curve: 0.0 };
        }
        let others = shape.players().saturating_sub(1).max(1) as f64;
        let target = price * others * TYPICAL_POINTS / traffic.players_per_second(now);
        // Halving the window doubles the wait to fill it. Bisect for where the two cost the same.
        let crowding = |width: f64| {
            let reach = width * REACH;
            let density = traffic.share_near(points, reach) / reach * TYPICAL_POINTS;
            // Leaning further towards rare ratings shortens their waits at little cost to the rest.
            let lean = if shape.team_size == 1 { density.sqrt().sqrt() } else { density.sqrt() };
            density * lean
        };
        let (mut width, mut factor) = (64.0, 8.0f64);
        for _ in 0..8 {
            width *= if width * width * crowding(width) > target { factor.recip() } else { factor };
            factor = factor.sqrt();
        }
        if width < NARROW_POINTS {
            width = (target / crowding(width)).sqrt().min(NARROW_POINTS);
        }
        let late = LATE_POINTS * (width / NARROW_POINTS).min(1.0);
        let longest = f64::from(tuning.longest_wait_seconds.max(1));
        Self {
            points: tuning.good_enough().max(width),
            slope: SLOPE * price,
            curve: CURVE * price * price / width + late / (longest * longest),
        }
    }

    pub fn after(self, seconds: f64) -> Self {
        let Self { points, slope, curve } = self;
        let points = points + (slope + curve * seconds) * seconds;
        Self { points, slope: slope + 2.0 * curve * seconds, curve }
    }

    pub fn seconds_until(self, points: f64) -> f64 {
        let short = points - self.points;
        if short <= 0.0 {
            return 0.0;
        }
        2.0 * short / (self.slope + (self.slope * self.slope + 4.0 * self.curve * short).sqrt())
    }
}

impl Add for Window {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let Self { points, slope, curve } = other;
        Self { points: self.points + points, slope: self.slope + slope, curve: self.curve + curve }
    }
}

impl Mul<f64> for Window {
    type Output = Self;

    fn mul(self, by: f64) -> Self {
        Self { points: self.points * by, slope: self.slope * by, curve: self.curve * by }
    }
}
