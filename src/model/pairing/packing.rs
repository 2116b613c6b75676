//! Finds party sizes that add up to equal teams.

/// Bounds one bin-packing search. Teams of up to eight stay far below the bound.
const STEPS_MAX: usize = 1500;

/// The parties of one size.
#[derive(Clone, Copy, Debug)]
pub struct PartyCount {
    pub size: usize,
    pub available: usize,
    /// How many of the available parties must play.
    pub required: usize,
}

/// A place for a party.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub size: usize,
    pub team: usize,
}

/// Fills every team from `stocks`, which must be sorted by size. The slots are sorted likewise.
pub fn pack(
    stocks: &[PartyCount],
    team_count: usize,
    team_size: usize,
    steps: &mut usize,
) -> Option<Vec<Slot>> {
    let required: usize = stocks.iter().map(|stock| stock.size * stock.required).sum();
    let spare = (team_count * team_size).checked_sub(required)?;
    let mut packer =
        Packer { stocks: stocks.to_vec(), team_count, team_size, slots: Vec::new(), steps: 0 };
    let packed = packer.fill(0, team_size, stocks.len(), stocks.len(), spare);
    *steps += packer.steps + stocks.len();
    packer.slots.sort_by_key(|slot| slot.size);
    packed.then_some(packer.slots)
}

struct Packer {
    stocks: Vec<PartyCount>,
    team_count: usize,
    team_size: usize,
    slots: Vec<Slot>,
    steps: usize,
}

impl Packer {
    /// Parties go in by falling size, and teams by their falling largest party, so that nothing is
    /// tried twice: this team may use the first `kinds` stocks, and later ones `later_kinds`.
    /// `spare` is the room that the required parties leave.
    fn fill(
        &mut self,
        team: usize,
        room: usize,
        kinds: usize,
        later_kinds: usize,
        spare: usize,
    ) -> bool {
        if room == 0 {
            return team + 1 == self.team_count
                || self.fill(team + 1, self.team_size, later_kinds, later_kinds, spare);
        }
        let opens_team = room == self.team_size;
        for kind in (0..kinds).rev() {
            let stock @ PartyCount { size, available, required } = self.stocks[kind];
            if available == 0 || size > room || (required == 0 && size > spare) {
                continue;
            }
            self.steps += 1;
            if self.steps > STEPS_MAX {
                return false;
            }
            self.stocks[kind].available -= 1;
            self.stocks[kind].required = required.saturating_sub(1);
            self.slots.push(Slot { size, team });
            let later_kinds = if opens_team { kind + 1 } else { later_kinds };
            let spare = if required == 0 { spare - size } else { spare };
            if self.fill(team, room - size, kind + 1, later_kinds, spare) {
                return true;
            }
            self.slots.pop();
            self.stocks[kind] = stock;
            if opens_team && required > 0 {
                return false;
            }
        }
        false
    }
}
