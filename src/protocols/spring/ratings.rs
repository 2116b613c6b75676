//! `c.rating.*` and `s.rating.*`: results and ladders. All are Muster's own.

use super::line::{Line, Words, parse_number};
use super::roster::Roster;
use super::session::{Connection, Handled, Malformed, Recipient};
use super::text::{self, Sentence};
use muster_model::{
    Case, Command, JudgeCommand, LadderPage, MatchKey, MatchOutcome, Push, Ranked, RatingCommand,
    Reply, Standing, UserId, UserKey,
};

const ROWS_DEFAULT: u32 = 50;

pub fn command(conn: &mut Connection, line: &Line) -> Option<Handled> {
    let name = line.command.strip_prefix("c.rating.")?;
    let command = parse(&conn.spring.roster, conn.user()?, name, Words(line.arguments))?;
    let name = line.command.to_owned();
    Some(command.map(|command| {
        conn.ask(command, move |conn, result| match result {
            Ok(reply) => {
                lines(&reply).iter().for_each(|line| conn.say(format_args!("s.rating.{line}")));
                conn.say(format_args!("OK cmd={name}"));
            }
            Err(refusal) => {
                conn.say(format_args!("NO cmd={name}\t{}", Sentence(&refusal.to_string())))
            }
        });
    }))
}

fn parse(
    roster: &Roster,
    caller: UserId,
    name: &str,
    mut words: Words,
) -> Option<Result<Command, Malformed>> {
    let first = words.word();
    let user = first.map(|name| roster.key(name));
    let key = first.and_then(|word| parse_number(word).map(MatchKey::Number).ok_or(Malformed));
    let outcome = words.rest().and_then(|text| text.parse::<MatchOutcome>().or(Err(Malformed)));
    Some(match name {
        "list_ladders" => Ok(Command::Rating(RatingCommand::ListLadders)),
        "get_ratings" => {
            Ok(Command::Rating(RatingCommand::Ratings(user.unwrap_or(UserKey::Id(caller)))))
        }
        "get_ladder" => first.and_then(|ladder| page(ladder, words)),
        "report" => key.and_then(|key| Ok(Command::Report(key, outcome?.into()))),
        "list_results" => Ok(Command::ListResults),
        "list_disputes" => optional(first)
            .map(|after| Command::Judge(JudgeCommand::ListDisputes { after: after.unwrap_or(0) })),
        "rule" => key.and_then(|key| Ok(Command::Judge(JudgeCommand::Rule(key, outcome?)))),
        "void_player" => user.map(|user| Command::Judge(JudgeCommand::VoidMatchesOf(user))),
        _ => return None,
    })
}

fn optional(word: Result<&str, Malformed>) -> Result<Option<u32>, Malformed> {
    word.ok().map(|word| parse_number(word).ok_or(Malformed)).transpose()
}

/// `[first rank [count [season]]]`
fn page(ladder: &str, mut words: Words) -> Result<Command, Malformed> {
    let skipped = optional(words.word())?.unwrap_or(1).saturating_sub(1) as usize;
    let count = optional(words.word())?.unwrap_or(ROWS_DEFAULT) as usize;
    let (ladder, season) = (ladder.to_owned(), optional(words.word())?);
    Ok(Command::Rating(RatingCommand::Page { ladder, season, skipped, count }))
}

pub fn render(roster: &Roster, push: &Push, _: Recipient) -> Option<String> {
    match push {
        Push::ResultChanged(case) => Some(format!("s.rating.{}\n", result(case))),
        Push::MatchStarted { lobby, match_id, is_rated: true } => {
            roster.battle(*lobby).map(|_| format!("s.rating.match_started {match_id}\n"))
        }
        _ => None,
    }
}

fn lines(reply: &Reply) -> Vec<String> {
    match reply {
        Reply::Ladders(ladders) => Vec::from_iter(ladders.iter().map(|ladder| {
            let system = ladder.formula.system.name();
            format!("ladder {}\t{system}\t{}\t{}", ladder.name, ladder.season, ladder.ranked_count)
        })),
        Reply::Ratings { person, ratings } => {
            let name = text::handle(person);
            ratings.iter().map(|(ladder, row)| standing(&ladder.name, &name, row)).collect()
        }
        Reply::LadderPage(LadderPage { ladder, rows, .. }) => {
            rows.iter().map(|(person, row)| standing(ladder, &text::handle(person), row)).collect()
        }
        Reply::Case(case) => vec![result(case)],
        Reply::Cases(cases) => cases.iter().flat_map(with_reports).collect(),
        Reply::Voided(own) => {
            vec![format!("voided {}", own.count), format!("skipped {}", own.skipped)]
        }
        _ => Vec::new(),
    }
}

fn standing(ladder: &str, name: &str, row: &Ranked) -> String {
    let Standing { season, rating, uncertainty, peak, wins, losses, draws, streak, .. } =
        row.standing;
    let (rank, games) = (row.rank.unwrap_or(0), format!("{wins}\t{losses}\t{draws}\t{streak}"));
    format!(
        "standing {ladder}\t{season}\t{name}\t{rank}\t{rating:.2}\t{uncertainty:.2}\t{peak:.2}\t{games}"
    )
}

fn result(case: &Case) -> String {
    let outcome = case.outcome.as_ref().map_or("-".to_owned(), MatchOutcome::to_string);
    let ladder = case.ladder.as_deref().unwrap_or("-");
    let players = case.players.iter().map(|player| {
        let team = player.team.map_or("-".to_owned(), |team| team.to_string());
        let ratings = player.ratings().map(|(before, after)| format!(" {before:.2} {after:.2}"));
        format!("\t{} {team}{}", text::handle(&player.person), ratings.unwrap_or_default())
    });
    let (id, state) = (case.match_id, case.state.name());
    format!("result {id}\t{state}\t{outcome}\t{ladder}{}", String::from_iter(players))
}

fn with_reports(case: &Case) -> impl Iterator<Item = String> {
    let reports = case.reports.iter().map(|report| {
        format!("report {}\t{}\t{}", case.match_id, text::handle(&report.by), report.outcome)
    });
    let replays = case.replays.iter().map(|id| format!("replay {}\t{id}", case.match_id));
    std::iter::once(result(case)).chain(reports).chain(replays)
}
