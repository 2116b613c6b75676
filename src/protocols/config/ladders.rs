//! The `[[ladders]]` tables of the configuration file.

use serde::{Deserialize, Serialize};

use super::InvalidValue;
use super::queues::{name_problem, number};
use muster_model::{Formula, LadderRules, System};

/// Keeps every sum and square of ratings finite.
const NUMBER_MAX: f64 = 1e6;
const NUMBER_MIN: f64 = 1e-3;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LadderConfig {
    pub name: String,
    #[serde(default)]
    system: SystemName,
    #[serde(default = "number::<_, 5>")]
    placement_games: u32,
    #[serde(default = "default_season_carry")]
    season_carry: f64,
    // The defaults of the remaining keys depend on `system`.
    start: Option<f64>,
    k: Option<f64>,
    placement_k: Option<f64>,
    sigma: Option<f64>,
    beta: Option<f64>,
    tau: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum SystemName {
    Elo,
    #[default]
    OpenSkill,
}

fn default_season_carry() -> f64 {
    0.5
}

pub fn check(ladders: &[LadderConfig]) -> Result<(), InvalidValue> {
    for (index, ladder) in ladders.iter().enumerate() {
        if let Some(problem) = ladder.problem(&ladders[..index]) {
            return Err(InvalidValue::new(
                format!("ladders.{index}"),
                format!("ladder {:?}: {problem}", ladder.name),
            ));
        }
    }
    Ok(())
}

impl LadderConfig {
    pub fn named(name: &str) -> Self {
        toml::toml! { name = name }.try_into().expect("a ladder needs no other key")
    }

    pub fn rules(&self) -> LadderRules {
        let (start, system) = match self.system {
            SystemName::Elo => {
                let k = self.k.unwrap_or(32.0);
                (1500.0, System::Elo { k, placement_k: self.placement_k.unwrap_or(k) })
            }
            SystemName::OpenSkill => {
                let sigma = self.sigma.unwrap_or(25.0 / 3.0);
                let (beta, tau) =
                    (self.beta.unwrap_or(sigma / 2.0), self.tau.unwrap_or(sigma / 100.0));
                (25.0, System::OpenSkill { sigma, beta, tau })
            }
        };
        let Self { placement_games, season_carry, .. } = *self;
        let start = self.start.unwrap_or(start);
        let formula = Formula { system, start, placement_games, season_carry };
        LadderRules { name: self.name.as_str().into(), formula }
    }

    fn problem(&self, earlier: &[Self]) -> Option<&'static str> {
        let are_within = |least: f64, numbers: &[Option<f64>]| {
            numbers.iter().flatten().all(|number| (least..=NUMBER_MAX).contains(number))
        };
        let is_elo = matches!(self.system, SystemName::Elo);
        Some(if earlier.iter().any(|other| other.name == self.name) {
            "another ladder has this name"
        } else if !is_elo && self.k.or(self.placement_k).is_some() {
            "k and placement_k need system = \"elo\""
        } else if is_elo && self.sigma.or(self.beta).or(self.tau).is_some() {
            "sigma, beta and tau need system = \"openskill\""
        } else if !are_within(NUMBER_MIN, &[self.k, self.placement_k, self.sigma, self.beta]) {
            "k, placement_k, sigma and beta must be from 0.001 to 1,000,000"
        } else if !are_within(0.0, &[self.start, self.tau]) {
            "start and tau must be from 0 to 1,000,000"
        } else if !(0.0..=1.0).contains(&self.season_carry) {
            "season_carry must be from 0 to 1"
        } else {
            return name_problem(&self.name);
        })
    }
}
