//! Forged Alliance Forever's 1v1: stable marriage on TrueSkill's match quality.

use super::{Sides, Waiting, by_rating};

const BETA: f64 = 240.0;
/// TrueSkill's uncertainty for an established player. A ticket's points serve as TrueSkill's mean.
const SIGMA: f64 = 75.0;
const FULL_GRAPH_BELOW: usize = 30;

pub fn games(waiting: &[Waiting]) -> Vec<Sides> {
    let mut links = links(waiting);
    let mut mates: Vec<Option<(usize, f64)>> = vec![None; waiting.len()];
    for _ in 0..links.iter().map(Vec::len).max().unwrap_or(0) {
        for suitor in 0..waiting.len() {
            if mates[suitor].is_none()
                && let Some((wanted, quality)) = links[suitor].pop()
                && mates[wanted].is_none_or(|(_, current)| quality > current)
            {
                if let Some((jilted, _)) = mates[wanted].replace((suitor, quality)) {
                    mates[jilted] = None;
                }
                mates[suitor] = Some((wanted, quality));
            }
        }
    }
    let pairs = mates.into_iter().enumerate().filter_map(|(a, mate)| Some((a, mate?.0)));
    pairs.filter(|(a, b)| a < b).map(|(a, b)| vec![vec![a], vec![b]]).collect()
}

/// Each ticket's acceptable opponents, the best last.
fn links(waiting: &[Waiting]) -> Vec<Vec<(usize, f64)>> {
    let count = waiting.len();
    let reach = if count < FULL_GRAPH_BELOW { count } else { count.ilog2() as usize / 2 };
    let (order, mut links) = (by_rating(waiting), vec![Vec::new(); count]);
    for (place, &a) in order.iter().enumerate() {
        for &b in order[place + 1..].iter().take(reach) {
            let quality = quality(waiting[a].mean - waiting[b].mean);
            if quality >= threshold(&waiting[a]).max(threshold(&waiting[b])) {
                links[a].push((b, quality));
                links[b].push((a, quality));
            }
        }
    }
    links.iter_mut().for_each(|links| links.sort_by(|a, b| a.1.total_cmp(&b.1)));
    links
}

fn quality(gap: f64) -> f64 {
    let variance = 2.0 * (BETA * BETA + SIGMA * SIGMA);
    (2.0 * BETA * BETA / variance).sqrt() * (-gap * gap / (2.0 * variance)).exp()
}

fn threshold(ticket: &Waiting) -> f64 {
    let is_top = ticket.mean - 3.0 * SIGMA >= 2000.0;
    let (step, most) = if is_top { (0.15, 0.3) } else { (0.05, 0.25) };
    0.8 * quality(0.0) - (step * f64::from(ticket.ticks_missed)).min(most)
}
