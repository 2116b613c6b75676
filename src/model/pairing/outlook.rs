//! Explains why a ticket waits, and estimates for how long.

use std::time::Duration;

use super::search::{Offer, Search};
use super::traffic::Traffic;
use super::{Obstacle, Outlook, Policy, seconds};

/// `pool_players` counts the players of every game version.
pub fn explain(mut search: Search, traffic: &Traffic, pool_players: usize) -> Outlook {
    let offer = search.offer();
    let needed = search.shape.players();
    let missing = needed.saturating_sub(search.lane.players);
    let obstacle = match &offer {
        Some(offer) if offer.ready_at <= search.now => Obstacle::None,
        Some(Offer { obstacle: Obstacle::TooFewPlayers { .. }, .. }) | None => match missing {
            0 => Obstacle::PartySizes,
            _ if pool_players >= needed => Obstacle::Version,
            _ => Obstacle::TooFewPlayers { missing: missing as u32 },
        },
        Some(offer) => offer.obstacle,
    };
    let certain = offer.map(|offer| seconds(offer.ready_at - search.now).max(0.0));
    // Arrivals are not counted by version or region, so they cannot predict those obstacles.
    let is_foreseeable =
        traffic.is_known() && !matches!(obstacle, Obstacle::Version | Obstacle::Region);
    let by_arrivals = is_foreseeable.then(|| seconds_until_arrivals(&search, traffic, missing));
    let estimate = match (certain, by_arrivals) {
        // The mean of a memoryless wait that is cut short when the offer is ready.
        (Some(certain), Some(mean)) => Some(mean * (1.0 - (-certain / mean).exp())),
        _ => certain.or(by_arrivals),
    };
    Outlook { obstacle, estimate: estimate.and_then(|mean| Duration::try_from_secs_f64(mean).ok()) }
}

/// The time until enough players have arrived inside the ticket's widening window.
fn seconds_until_arrivals(search: &Search, traffic: &Traffic, missing: usize) -> f64 {
    let Search { anchor, now, tuning, .. } = *search;
    let rate = traffic.players_per_second(now);
    let until_enough = missing.max(1) as f64 / rate;
    if tuning.policy == Policy::FirstCome {
        return until_enough;
    }
    // Fitted in simulation: some players already wait nearby, and teams need spares to balance.
    let to_balance = if search.shape.team_size > 1 { 2.0 } else { 0.0 };
    let needed = 0.65 * search.shape.players() as f64 + to_balance;
    let (mut short, mut long) = (0.001, f64::from(tuning.longest_wait_seconds));
    for _ in 0..12 {
        let wait = (short * long).sqrt();
        let reach = anchor.window(now).after(wait).points;
        let enough = wait * rate * traffic.share_near(anchor.mean, reach) >= needed;
        (short, long) = if enough { (short, wait) } else { (wait, long) };
    }
    let until_overdue = seconds(anchor.since + tuning.longest_wait() - now);
    long.min(until_overdue).max(until_enough)
}
