//! Lets any client use queues and ladders, and reach the moderators, by private messages to the user `Coordinator`.

use std::fmt::Display;

use super::line::Words;
use super::matchmaking::parse_queue;
use super::moderation;
use super::session::{Connection, QueueStyle};
use super::text::{self, COORDINATOR, Sentence};
use muster_model::{
    Case, Command, LadderPage, LadderView, MatchKey, MatchOutcome, QueueCommand, QueueKey,
    QueueView, Ranked, RatingCommand, RecoveryCommand, Refusal, Reply, Secret, UserId, UserKey,
    Wait, fold_case,
};

const LADDER_ROWS: usize = 10;
const HELP: &[&str] = &[
    "I find you matches. Send me one of these words:",
    "queues: list the queues",
    "join QUEUE: wait for a match",
    "leave [QUEUE]: stop waiting",
    "ready, decline: answer when a match is found",
    "why: explain your wait",
    "rating [PLAYER]: show ratings",
    "ladder [LADDER]: show the best players",
    "report won|lost|draw: give the result of your last match, if its host has not",
    "report PLAYER WHAT HAPPENED: tell the moderators about a player",
    "verify CODE: confirm your email address",
    "help staff: list the orders of staff and of a channel's operators",
];

pub fn receive_message(conn: &mut Connection, message: &str) {
    let words = &mut Words(message.trim_start().trim_start_matches(['!', '$']));
    let verb = fold_case(words.word().unwrap_or_default());
    match moderation::order(conn, &verb, words) {
        Some(Ok(())) => return,
        Some(Err(_)) => {
            return say(conn, "That is not how it goes. Say \"help staff\" for the forms.");
        }
        None => {}
    }
    let argument = words.word().ok().map(str::to_owned);
    if matches!(&*verb, "join" | "leave" | "ready" | "decline") {
        conn.client.session.queue_style = QueueStyle::Chat;
    }
    match (&*verb, argument) {
        ("help", Some(topic)) if fold_case(&topic) == "staff" => {
            moderation::HELP.iter().for_each(|line| say(conn, line))
        }
        ("help", _) => HELP.iter().for_each(|line| say(conn, line)),
        ("queues", _) | ("join", None) => list_queues(conn),
        ("join", Some(name)) => with_queue(conn, name, join),
        ("leave", Some(name)) => with_queue(conn, name, |conn, key| {
            confirm(conn, QueueCommand::Leave(Some(key)), "You are out of that queue.")
        }),
        ("leave", None) => confirm(conn, QueueCommand::Leave(None), "You are in no queue now."),
        ("ready", _) => confirm(conn, QueueCommand::Accept, "You are ready."),
        ("decline", _) => {
            confirm(conn, QueueCommand::Decline, "You declined, and are in no queue now.")
        }
        ("why", _) => explain_wait(conn),
        ("rating", name) => show_ratings(conn, name),
        ("ladder", name) => choose_ladder(conn, name),
        ("report", Some(name))
            if let Ok(comment) = words.rest()
                && !["won", "lost", "draw"].contains(&&*fold_case(&name)) =>
        {
            moderation::report_by_chat(conn, &name, comment)
        }
        ("verify", Some(code)) => {
            let command = Command::Recovery(RecoveryCommand::VerifyEmail(Secret::new(code)));
            ask(conn, command, |conn, _| say(conn, "Your email address is confirmed."))
        }
        ("report", word) => report(conn, fold_case(&word.unwrap_or_default())),
        _ => say(conn, "I do not know that command. Say \"help\" for the list."),
    }
}

pub fn say(conn: &mut Connection, message: impl Display) {
    conn.tell(format_args!("SAIDPRIVATE {COORDINATOR} {}", Sentence(&message.to_string())));
}

/// Sends a command. If it is refused, Coordinator tells the player why.
pub fn ask(
    conn: &mut Connection,
    command: Command,
    on_success: impl FnOnce(&mut Connection, Reply) + 'static,
) {
    conn.ask(command, |conn, result| match result {
        Ok(reply) => on_success(conn, reply),
        Err(Refusal::NoQueue) => say(conn, "There is no such queue. Say \"queues\" for the list."),
        Err(Refusal::NoReadyCheck) => say(conn, "No match is waiting for your answer."),
        Err(Refusal::NotQueued) => say(conn, "You are in no queue. Say \"queues\" for the list."),
        Err(other) => say(conn, format_args!("{other}.")),
    });
}

fn confirm(conn: &mut Connection, command: QueueCommand, confirmation: &'static str) {
    ask(conn, Command::Queue(command), move |conn, _| say(conn, confirmation));
}

/// Finds the item with exactly this name, or else with this name in another case.
fn pick<T>(items: Vec<T>, typed: &str, name: fn(&T) -> &str) -> Option<T> {
    let alike = items.into_iter().filter(|item| fold_case(name(item)) == fold_case(typed));
    alike.min_by_key(|item| name(item) != typed)
}

fn with_queue(conn: &mut Connection, name: String, then: fn(&mut Connection, QueueKey)) {
    ask(conn, Command::Queue(QueueCommand::List), move |conn, reply| {
        let Reply::Queues(views) = reply else { return };
        let view = pick(views, &name, |view| &view.queue.name);
        then(conn, view.map_or_else(|| parse_queue(&name), |view| QueueKey::Id(view.queue.id)));
    });
}

fn list_queues(conn: &mut Connection) {
    ask(conn, Command::Queue(QueueCommand::List), |conn, reply| {
        let Reply::Queues(views) = reply else { return };
        views.iter().for_each(|view| say(conn, describe_queue(view)));
        match views.len() {
            0 => say(conn, "There are no queues."),
            _ => say(conn, "Say \"join\" and a queue's name."),
        }
    });
}

fn describe_queue(view: &QueueView) -> String {
    let shape = match view.team_count {
        2 => format!("{0}v{0}", view.team_size),
        count => format!("{count} teams of {}", view.team_size),
    };
    let rated = if view.ladder.is_some() { "rated" } else { "not rated" };
    let joined = if view.is_joined { ", you among them" } else { "" };
    format!("{}: {shape}, {rated}, {} waiting{joined}", view.queue.name, view.players)
}

fn join(conn: &mut Connection, key: QueueKey) {
    ask(conn, Command::Queue(QueueCommand::Join(key)), |conn, reply| {
        let Reply::Queue(QueueView { queue, .. }) = reply else { return };
        let promise = "I will tell you when a match is found.";
        say(conn, format_args!("You are in the queue {}. {promise}", queue.name));
    });
}

fn explain_wait(conn: &mut Connection) {
    ask(conn, Command::Queue(QueueCommand::ExplainWait), |conn, reply| {
        let Reply::Waits(waits) = reply else { return };
        for wait @ Wait { queue, waited, reason, .. } in &waits {
            let left = wait.estimate_seconds().map(|seconds| format!(" About {seconds} s to go."));
            let (waited, left) = (waited.as_secs(), left.unwrap_or_default());
            say(conn, format_args!("{}: you have waited {waited} s. {reason}.{left}", queue.name));
        }
    });
}

fn report(conn: &mut Connection, word: String) {
    ask(conn, Command::ListResults, move |conn, reply| {
        let (Reply::Cases(cases), Some(user)) = (reply, conn.user()) else { return };
        let Some(case) = cases.first() else { return say(conn, "You have played no match yet.") };
        let (id, Some(outcome)) = (case.match_id, outcome_for(user, case, &word)) else {
            let usage = "Say \"report won\", \"report draw\", or with two teams \"report lost\".";
            return say(conn, usage);
        };
        ask(conn, Command::Report(MatchKey::Id(id), outcome.into()), move |conn, reply| {
            let is_own_appeal = |case: &Case| {
                case.reports.iter().any(|one| one.by.id == user && case.is_appeal(one))
            };
            match reply {
                Reply::Case(case) if is_own_appeal(&case) => {
                    let appeal = "Your report goes to the moderators as an appeal.";
                    say(conn, format_args!("The result of match {id} stands. {appeal}"))
                }
                _ => say(conn, format_args!("Your report of match {id} is noted.")),
            }
        });
    });
}

fn outcome_for(user: UserId, case: &Case, word: &str) -> Option<MatchOutcome> {
    let team = case.player(user)?.team?;
    match (word, &case.teams()[..]) {
        ("won", _) => Some(MatchOutcome::Ranking(vec![team])),
        ("lost", &[one, other]) => {
            Some(MatchOutcome::Ranking(vec![if team == one { other } else { one }]))
        }
        ("draw", _) => Some(MatchOutcome::Draw),
        _ => None,
    }
}

fn show_ratings(conn: &mut Connection, name: Option<String>) {
    let key = name.map(|name| conn.spring.roster.key(&name));
    let Some(key) = key.or(conn.user().map(UserKey::Id)) else { return };
    ask(conn, Command::Rating(RatingCommand::Ratings(key)), |conn, reply| {
        let Reply::Ratings { person, ratings } = reply else { return };
        let name = text::handle(&person);
        if ratings.is_empty() {
            say(conn, format_args!("{name} has played no rated match yet."));
        }
        for (ladder, row) in ratings {
            let rank = match row.rank {
                Some(rank) => format!("rank {rank} of {}", ladder.ranked_count),
                None => format!("no rank before {} games", ladder.formula.placement_games.max(1)),
            };
            let standing = describe_standing(&row);
            say(conn, format_args!("{name} on {}: {standing}, {rank}", ladder.name));
        }
    });
}

fn describe_standing(Ranked { standing, .. }: &Ranked) -> String {
    let (wins, losses, draws) = (standing.wins, standing.losses, standing.draws);
    format!("{:.2} ({wins} won, {losses} lost, {draws} drawn)", standing.rating)
}

/// With no name, picks the ladder that the player has played most on, or else the first.
fn choose_ladder(conn: &mut Connection, name: Option<String>) {
    let Some(player) = conn.user().map(UserKey::Id) else { return };
    ask(conn, Command::Rating(RatingCommand::Ratings(player)), |conn, reply| {
        let Reply::Ratings { ratings, .. } = reply else { return };
        let usual = ratings.into_iter().max_by_key(|(_, row)| row.standing.games());
        ask(conn, Command::Rating(RatingCommand::ListLadders), |conn, reply| {
            let Reply::Ladders(ladders) = reply else { return };
            let names = Vec::from_iter(ladders.iter().map(|ladder| &*ladder.name)).join(", ");
            let chosen = match name {
                Some(name) => pick(ladders, &name, |ladder| &ladder.name),
                None => usual.map(|(ladder, _)| ladder).or(ladders.into_iter().next()),
            };
            match chosen {
                Some(ladder) => show_ladder(conn, ladder),
                None if names.is_empty() => say(conn, "There are no ladders."),
                None => say(conn, format_args!("There is no such ladder. These exist: {names}")),
            }
        });
    });
}

fn show_ladder(conn: &mut Connection, LadderView { name, formula, .. }: LadderView) {
    let ladder = name.to_string();
    let page = RatingCommand::Page { ladder, season: None, skipped: 0, count: LADDER_ROWS };
    ask(conn, Command::Rating(page), move |conn, reply| {
        let Reply::LadderPage(LadderPage { ladder, season, rows }) = reply else { return };
        say(conn, format_args!("The ladder {ladder}, season {season}:"));
        if rows.is_empty() {
            let games = formula.placement_games.max(1);
            say(conn, format_args!("Nobody has a rank yet. That takes {games} games."));
        }
        for (person, row) in rows {
            let (rank, name) = (row.rank.unwrap_or(0), text::handle(&person));
            say(conn, format_args!("{rank}. {name} {}", describe_standing(&row)));
        }
    });
}
