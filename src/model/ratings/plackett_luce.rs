//! OpenSkill's default model: Algorithm 4 of Weng and Lin, "A Bayesian Approximation Method for
//! Online Ranking" (2011). The maintained rating crates have only their Bradley-Terry model.

use super::{Side, Skill};

/// The least share of its variance that a rating keeps.
const KAPPA: f64 = 0.0001;

pub fn rate(sides: &[Side], beta: f64, tau: f64) -> Vec<Vec<Skill>> {
    let variance = |uncertainty: f64| (uncertainty.powi(2) + tau.powi(2)).max(f64::MIN_POSITIVE);
    let variances: Vec<f64> = Vec::from_iter(
        sides.iter().map(|side| side.players.iter().map(|own| variance(own.uncertainty)).sum()),
    );
    let spread = variances.iter().map(|variance| variance + beta.powi(2)).sum::<f64>().sqrt();
    let strengths: Vec<f64> = Vec::from_iter(
        sides.iter().map(|side| side.players.iter().map(|own| own.rating / spread).sum()),
    );
    // Each side's place is a round, won from among those who did no better.
    let rounds = Vec::from_iter(sides.iter().map(|round| {
        let field = sides.iter().zip(&strengths).filter(|(side, _)| side.place >= round.place);
        let winners = sides.iter().filter(|side| side.place == round.place).count();
        (log_sum_exp(field.map(|(_, &strength)| strength)), winners as f64)
    }));

    let rate_side = |(index, side): (usize, &Side)| {
        let (mut surprise, mut information) = (0.0, 0.0);
        for (round, &(field, winners)) in rounds.iter().enumerate() {
            if sides[round].place <= side.place {
                let chance = (strengths[index] - field).exp();
                surprise += (f64::from(round == index) - chance) / winners;
                information += chance * (1.0 - chance) / winners;
            }
        }
        let damping = variances[index].sqrt() / spread;
        Vec::from_iter(side.players.iter().map(|player| {
            let own = variance(player.uncertainty);
            let kept = (1.0 - own / spread.powi(2) * damping * information).max(KAPPA);
            Skill {
                rating: player.rating + own / spread * surprise,
                uncertainty: (own * kept).sqrt(),
            }
        }))
    };
    sides.iter().enumerate().map(rate_side).collect()
}

/// Subtracts the largest value first, so that a large team total cannot overflow.
fn log_sum_exp(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let largest = values.clone().fold(f64::MIN, f64::max);
    largest + values.map(|value| (value - largest).exp()).sum::<f64>().ln()
}
