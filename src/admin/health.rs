//! Whether every shard answers and the store takes a write.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Plant;
use crate::domain::{Census, OperatorCommand, Refusal, Reply};

pub const PATIENCE: Duration = Duration::from_secs(2);
/// Anyone may ask, and each check writes to the disk.
const FRESH_FOR: Duration = Duration::from_millis(500);

#[derive(Clone, Debug)]
pub struct Health {
    stalls: Vec<String>,
    pub store: Result<(), Refusal>,
    pub census: Option<Census>,
}

#[derive(Default)]
pub struct HealthCheck(Mutex<Option<(Instant, Health)>>);

pub fn census(plant: &dyn Plant) -> Option<Census> {
    match plant.operator().ask_within(PATIENCE, OperatorCommand::Census) {
        Ok(Reply::Census(census)) => Some(*census),
        _ => None,
    }
}

/// What only a restart would mend.
pub fn stalls(plant: &dyn Plant) -> Vec<String> {
    let silent = plant.readings(PATIENCE).into_iter().enumerate().filter(|(_, one)| one.is_none());
    silent.map(|(shard, _)| format!("shard {shard} has stalled")).collect()
}

impl HealthCheck {
    pub fn run(&self, plant: &dyn Plant) -> Health {
        let mut last = self.0.lock();
        last.take_if(|(at, _)| at.elapsed() > FRESH_FOR);
        let check = || {
            let health = Health {
                stalls: stalls(plant),
                store: plant.operator().ask_within(PATIENCE, OperatorCommand::CheckStore).map(drop),
                census: census(plant),
            };
            (Instant::now(), health)
        };
        last.get_or_insert_with(check).1.clone()
    }
}

impl Health {
    pub fn faults(&self) -> Vec<String> {
        let store = self.store.as_ref().err().map(|refusal| match refusal {
            Refusal::Storage => "the store refuses writes".to_owned(),
            _ if self.census.is_none() => "no home answers".to_owned(),
            _ => "the store does not answer".to_owned(),
        });
        self.stalls.iter().cloned().chain(store).collect()
    }

    /// Why new players should go elsewhere.
    pub fn obstacles(&self) -> Vec<String> {
        let stop = self
            .census
            .as_ref()
            .filter(|census| census.is_draining)
            .map(|_| "the server is stopping".to_owned());
        let pause = self
            .census
            .as_ref()
            .filter(|census| census.is_paused)
            .map(|_| "the home lacks its lease or NATS".to_owned());
        self.faults().into_iter().chain(stop).chain(pause).collect()
    }
}
