//! Finds a line-up of any size, without comparing it with others.

use super::balance::{Seat, even_out};
use super::lineup::{Lineup, LineupBuilder, Tally};
use super::packing::{PartyCount, pack};

/// After this many steps, the search keeps the party sizes that it last planned for.
const REPLANNING_STEPS_MAX: usize = 10_000;

impl<'a> LineupBuilder<'a, '_> {
    /// Takes each candidate in turn, unless the teams could not then be completed.
    pub fn first_fit(&mut self) -> Option<Lineup<'a>> {
        let (team_count, team_size) = (self.team_count, self.team_size);
        let mut stocks = self.stocks();
        let mut slots = pack(&stocks, team_count, team_size, self.steps)?;
        stocks.iter_mut().for_each(|stock| stock.required = 0);
        let steps_max = *self.steps + REPLANNING_STEPS_MAX;
        let (mut tally, mut seats) = (Tally::EMPTY, Vec::new());
        for &candidate in self.candidates {
            let size = candidate.entry.size;
            let kind = stocks.partition_point(|stock| stock.size < size);
            if tally.players == self.players() || stocks[kind].available == stocks[kind].required {
                continue;
            }
            let planned = slots.partition_point(|slot| slot.size <= size)
                - slots.partition_point(|slot| slot.size < size);
            let Some(larger) = self.admit(tally, &seats, candidate) else {
                stocks[kind].available -= 1;
                if stocks[kind].available < planned {
                    slots = pack(&stocks, team_count, team_size, self.steps)?;
                }
                continue;
            };
            stocks[kind].required += 1;
            if stocks[kind].required > planned {
                let affordable = *self.steps < steps_max;
                match affordable.then(|| pack(&stocks, team_count, team_size, self.steps)).flatten()
                {
                    Some(replanned) => slots = replanned,
                    None => {
                        (stocks[kind].required, stocks[kind].available) = (planned, planned);
                        continue;
                    }
                }
            }
            tally = larger;
            seats.push(Seat { entry: candidate.entry, team: 0 });
        }
        seats.sort_by_key(|seat| seat.entry.size);
        seats.iter_mut().zip(slots).for_each(|(seat, slot)| seat.team = slot.team);
        let gap = even_out(&mut seats, team_count, team_size, self.steps);
        (tally.players == self.players()).then(|| self.lineup(seats, tally, gap))
    }

    /// Counts the candidates by party size. The first candidate's size is required once.
    fn stocks(&self) -> Vec<PartyCount> {
        let mut stocks = Vec::from_iter((0..=self.team_size).map(|size| PartyCount {
            size,
            available: 0,
            required: 0,
        }));
        self.candidates.iter().for_each(|candidate| stocks[candidate.entry.size].available += 1);
        stocks[self.candidates[0].entry.size].required = 1;
        stocks.retain(|stock| stock.available > 0);
        stocks
    }
}
