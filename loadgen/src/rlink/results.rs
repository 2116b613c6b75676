//! Reporting a match, and finding its result on the ladder.

use std::time::Instant;

use serde_json::{Value, json};

use super::client::{Client, Outcome, expect_fields, list, number, require};
use super::login::PROFILE_FIELDS;
use super::matches::Game;
use crate::tally::Violation;

const STAT_FIELDS: usize = 19;
const PAGE_ROWS: u64 = 100;
/// The positions of fields in a stat record.
const WINS: usize = 2;
const LOSSES: usize = 3;
const RANK: usize = 7;
const RATING: usize = 12;

/// The first team wins. Everyone reports again after the result, which must change nothing.
pub async fn report(client: &mut Client<'_>, game: &Game) -> Outcome {
    let (group, starting_rating) = (number(&client.stat[0])?, number(&client.stat[RATING])?);
    client.call("advertisement/leave", &format!("advertisementid={}", game.id), 1).await?;

    let ids = Value::from_iter(game.players.iter().map(|seat| seat.0));
    let results = Value::from_iter(game.players.iter().map(|seat| u8::from(seat.1 == 0)));
    let form = format!("match_id={}&profile_ids={ids}&results={results}", game.id);
    let began = Instant::now();
    client.call("party/reportMatch", &form, 16).await?;
    client.shared.tally.borrow_mut().result.record(began, Instant::now());

    let result = client.push("GameResultNotificationMessage").await?;
    expect_fields(&result, 6)?;
    expect_fields(&result[0], game.players.len())?;
    expect_fields(&result[0][0], 17)?;
    require(result[3] == game.id && result[0][0][4] == json!([0]), Violation::WrongResult)?;
    let stat = list(&result[1])?.iter().find(|stat| stat[0] == group);
    let stat = stat.ok_or(Violation::WrongResult)?;
    expect_fields(stat, STAT_FIELDS)?;
    let (has_won, rating) = (game.team_of(client.id) == Some(0), number(&stat[RATING])?);
    let is_counted_once = stat[WINS] == u8::from(has_won) && stat[LOSSES] == u8::from(!has_won);
    let has_moved = if has_won { rating > starting_rating } else { rating < starting_rating };
    require(is_counted_once && has_moved, Violation::WrongRating)?;
    client.stat = stat.clone();
    client.call("party/reportMatch", &form, 16).await.map(drop)
}

/// Reads the player's stat, and the page around it.
pub async fn read_ladder(client: &mut Client<'_>) -> Outcome {
    let (id, ladder) = (client.id, number(&client.stat[1])?);
    let form = format!("profileids=[{id}]&leaderboard_id={ladder}");
    let table = client.call("Leaderboard/getStatsForLeaderboardByProfileName", &form, 4).await?;
    check_alignment(&table)?;
    let stat = &table[3][0];
    let is_as_pushed =
        [WINS, LOSSES, RATING].iter().all(|&field| stat[field] == client.stat[field]);
    require(is_as_pushed, Violation::WrongRating)?;

    let rank = stat[RANK].as_u64();
    let start = rank.unwrap_or(0).saturating_sub(PAGE_ROWS / 2) + 1;
    let form = format!("leaderboard_id={ladder}&start={start}&count={PAGE_ROWS}");
    let page = client.call("Leaderboard/getLeaderBoard", &form, 4).await?;
    check_alignment(&page)?;
    let listings = list(&page[2])?.iter().filter(|profile| profile[1] == id).count();
    require(listings == usize::from(rank.is_some()), Violation::WrongRating)
}

fn check_alignment(table: &Value) -> Outcome {
    let (groups, profiles, stats) = (list(&table[1])?, list(&table[2])?, list(&table[3])?);
    require(groups.len() == profiles.len() && groups.len() == stats.len(), Violation::WrongShape)?;
    for ((group, profile), stat) in groups.iter().zip(profiles).zip(stats) {
        expect_fields(group, 5)?;
        expect_fields(profile, PROFILE_FIELDS)?;
        expect_fields(stat, STAT_FIELDS)?;
        require(group[0] == stat[0] && group[4][0] == profile[1], Violation::WrongShape)?;
    }
    Ok(())
}
