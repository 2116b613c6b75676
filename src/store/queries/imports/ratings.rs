//! Imports the ratings that players start from.

use std::collections::BTreeSet;

use crate::store::queries::feed::FeedEntry;
use crate::store::queries::ladders::StoredLadder;
use crate::store::sql::{Result, Sql};
use muster_model::{ImportedRating, ResultChanges, RowProblem, Rows, Standing, Timestamp, UserId};

/// An imported rating precedes every match, so that re-rating starts from it.
const IMPORTED_POSITION: i64 = 0;

type Checked = Vec<(UserId, Standing, StoredLadder)>;

impl Sql<'_> {
    pub(super) fn check_ratings(
        self,
        rows: &Rows<ImportedRating>,
        problems: &mut Vec<RowProblem>,
    ) -> Result<Checked> {
        let (mut checked, people) =
            (Vec::new(), self.people_named(rows.iter().map(|(_, own)| &own.name))?);
        for ((row, own), person) in rows.iter().zip(people) {
            let ladder = self.ladder(&own.ladder)?;
            let sql = "SELECT count(*) FROM rating_history WHERE ladder_id = ? AND user_id = ? AND position > ?";
            let problem = match person {
                Err(problem) => problem,
                Ok(one) if self.number(sql, (ladder.id, one.id.0, IMPORTED_POSITION))? > 0 => {
                    format!("{:?} has rated matches on this ladder already", own.name)
                }
                Ok(one) => {
                    checked.push((one.id, own.standing(&ladder.formula, ladder.season), ladder));
                    continue;
                }
            };
            problems.push(RowProblem { row: *row, problem });
        }
        Ok(checked)
    }

    pub(super) fn write_ratings(self, checked: Checked, at: Timestamp) -> Result<ResultChanges> {
        let (mut changes, mut names) = (ResultChanges::default(), BTreeSet::new());
        for (user, standing, ladder) in checked {
            // An earlier import may have been for another season.
            let sql = "DELETE FROM standings WHERE ladder_id = ? AND user_id = ?";
            self.run(sql, (ladder.id, user.0))?;
            self.forget_season_ranks(ladder.id, 0)?;
            let rated = Some((standing.rating, standing));
            self.write_history(&ladder, user, IMPORTED_POSITION, rated)?;
            self.publish_standing(&ladder, user, standing.season, &mut changes)?;
            names.insert(ladder.name);
        }
        for name in names {
            self.add_to_feed(at, &FeedEntry::Rerating { ladder: name.to_string() })?;
        }
        self.with_next_upkeep(changes)
    }
}
