//! Forged Alliance Forever's teams: a game around each ticket, and the best that do not overlap.

use super::{Sides, Waiting, by_rating};

const QUALITY_MIN: f64 = 0.4;

/// `peak` is the mean rating of recent players.
pub fn games(waiting: &[Waiting], team_size: usize, peak: f64) -> Vec<Sides> {
    let order = by_rating(waiting);
    let mut games = Vec::from_iter((0..order.len()).filter_map(|place| {
        let group = neighbours(waiting, &order, place, 2 * team_size)?;
        let sides = split(waiting, &group, team_size)?;
        let quality = quality(waiting, &sides, team_size, peak);
        (quality >= QUALITY_MIN).then_some((quality, sides))
    }));
    games.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut taken = vec![false; waiting.len()];
    games.retain(|(_, sides)| {
        let is_free = sides.iter().flatten().all(|&index| !taken[index]);
        sides.iter().flatten().for_each(|&index| taken[index] |= is_free);
        is_free
    });
    games.into_iter().map(|(_, sides)| sides).collect()
}

fn neighbours(
    waiting: &[Waiting],
    order: &[usize],
    place: usize,
    mut room: usize,
) -> Option<Vec<usize>> {
    let outwards =
        (0..order.len()).flat_map(|step| [Some(place + step), place.checked_sub(step + 1)]);
    let mut group = Vec::new();
    for &index in outwards.filter_map(|place| order.get(place?)) {
        if waiting[index].size <= room {
            room -= waiting[index].size;
            group.push(index);
        }
        if room == 0 {
            return Some(group);
        }
    }
    None
}

fn split(waiting: &[Waiting], group: &[usize], team_size: usize) -> Option<Sides> {
    let of_size = |size| group.iter().copied().filter(move |&index| waiting[index].size == size);
    let first = if let Some(whole) = of_size(team_size).next_back() {
        vec![whole]
    } else if let Some(party) = of_size(team_size - 1).next_back() {
        let short = total(waiting, group) / 2.0 - waiting[party].total();
        let miss = |solo: usize| (waiting[solo].mean - short).abs();
        let solos = of_size(1).filter(|&solo| solo != party);
        vec![party, solos.min_by(|&a, &b| miss(a).total_cmp(&miss(b)))?]
    } else {
        largest_differencing(waiting, group)?
    };
    let players: usize = first.iter().map(|&index| waiting[index].size).sum();
    let second = group.iter().copied().filter(|index| !first.contains(index)).collect();
    (players == team_size).then(|| vec![first, second])
}

/// Returns one side of a Karmarkar-Karp partition. Adding 5000 for each player favours sides of
/// equal size.
fn largest_differencing(waiting: &[Waiting], group: &[usize]) -> Option<Vec<usize>> {
    let weight = |ticket: &Waiting| ticket.total() + 5000.0 * ticket.size as f64;
    let mut piles =
        Vec::from_iter(group.iter().map(|&index| (weight(&waiting[index]), vec![index], vec![])));
    loop {
        piles.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (lead, mut heavy, mut light) = piles.pop()?;
        let Some((other_lead, other_heavy, other_light)) = piles.pop() else { return Some(heavy) };
        heavy.extend(other_light);
        light.extend(other_heavy);
        piles.push((lead - other_lead, heavy, light));
    }
}

fn quality(waiting: &[Waiting], sides: &Sides, team_size: usize, peak: f64) -> f64 {
    let tickets = || sides.iter().flatten().map(|&index| &waiting[index]);
    let count = tickets().count() as f64;
    let mean = tickets().map(|ticket| ticket.mean).sum::<f64>() / count;
    let variance = tickets().map(|ticket| (ticket.mean - mean).powi(2)).sum::<f64>() / count;
    let imbalance = total(waiting, &sides[0]) - total(waiting, &sides[1]);
    let bonus = |of: &dyn Fn(&Waiting) -> f64| -> f64 {
        tickets().map(|ticket| of(ticket) * ticket.size as f64 / team_size as f64).sum()
    };
    let for_waiting = bonus(&|ticket| (0.01 * f64::from(ticket.ticks_missed)).min(0.2));
    let for_rarity = bonus(&|ticket| ((ticket.mean - peak) / 1250.0).powi(4)).min(1.0);
    1.0 - imbalance.hypot(variance.sqrt()) / 250.0 + for_waiting + for_rarity
}

fn total(waiting: &[Waiting], group: &[usize]) -> f64 {
    group.iter().map(|&index| waiting[index].total()).sum()
}
