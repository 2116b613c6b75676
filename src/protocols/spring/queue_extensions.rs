//! The `c.matchmaking.*` commands that are Muster's own. Each is answered by its lines and an `OK`.

use std::fmt::Display;

use super::line::Line;
use super::matchmaking::{entries, parse_queue};
use super::session::{Connection, Handled, Malformed};
use super::text::{self, Sentence};
use muster_model::{Command, Person, PreferenceEdit, QueueCommand, Reply};

pub fn command(conn: &mut Connection, line: &Line) -> Option<Handled> {
    let name = line.command.strip_prefix("c.matchmaking.")?;
    Some(parse(name, line.arguments)?.map(|command| ask(conn, name.to_owned(), command)))
}

fn parse(name: &str, arguments: &str) -> Option<Result<QueueCommand, Malformed>> {
    let fields = arguments.split('\t').map(str::trim).filter(|field| !field.is_empty());
    let mut edit = PreferenceEdit::default();
    match name {
        "rejoin" => return Some(Ok(QueueCommand::Rejoin)),
        "why" => return Some(Ok(QueueCommand::ExplainWait)),
        "get_queue_details" => return Some(Ok(QueueCommand::Describe(parse_queue(arguments)))),
        "get_challenge" => {
            return Some(Ok(QueueCommand::DescribeChallenge(parse_queue(arguments))));
        }
        "get_hints" => return Some(Ok(QueueCommand::Hints { watch: None })),
        "watch_hints" => return Some(Ok(QueueCommand::Hints { watch: Some(true) })),
        "unwatch_hints" => return Some(Ok(QueueCommand::Hints { watch: Some(false) })),
        "set_version" => edit.version = Some(arguments.to_owned()),
        "set_vetoes" => edit.vetoes = Some(fields.map(str::to_owned).collect()),
        "set_pings" => {
            let ping = |field: &str| {
                let (region, millis) = field.split_once('=')?;
                Some((region.to_owned(), millis.parse().ok()?))
            };
            let Some(pings) = fields.map(ping).collect() else { return Some(Err(Malformed)) };
            edit.pings = Some(pings);
        }
        _ => return None,
    }
    Some(Ok(QueueCommand::SetPreferences(edit)))
}

fn ask(conn: &mut Connection, name: String, command: QueueCommand) {
    conn.ask(Command::Queue(command), move |conn, result| match result {
        Ok(reply) => {
            for line in lines(conn, &reply) {
                conn.say(format_args!("s.matchmaking.{line}"));
            }
            conn.say(format_args!("OK cmd=c.matchmaking.{name}"));
        }
        Err(refusal) => conn
            .say(format_args!("NO cmd=c.matchmaking.{name}\t{}", Sentence(&refusal.to_string()))),
    });
}

fn lines(conn: &Connection, reply: &Reply) -> Vec<String> {
    let spellings = &conn.client.session.spellings;
    match reply {
        Reply::Hints(queues) => vec![format!("hints {}", entries(conn, queues))],
        Reply::Waits(waits) => Vec::from_iter(waits.iter().map(|wait| {
            let (queue, waited, reason) =
                (spellings.of(&wait.queue), wait.waited.as_secs(), wait.reason);
            let estimate =
                wait.estimate_seconds().map_or("-".to_owned(), |seconds| seconds.to_string());
            format!("wait {queue}\t{waited}\t{estimate}\t{}\t{reason}", reason.code())
        })),
        Reply::Challenge(view) => [("playing", &view.playing), ("line", &view.line)]
            .map(|(part, people)| {
                let entry =
                    |(person, streak): &(Person, u32)| format!("{} {streak}", text::handle(person));
                let entries = fields(people.iter().map(entry));
                format!("challenge_{part} {}{entries}", spellings.of(&view.queue))
            })
            .into(),
        Reply::Queue(view) => {
            let (queue, ladder) =
                (spellings.of(&view.queue), view.ladder.as_deref().unwrap_or("-"));
            let (size, count, winner_stays) =
                (view.team_size, view.team_count, u8::from(view.winner_stays));
            let conditions = serde_json::json!(view.conditions);
            let conditions = conditions.as_object().into_iter().flatten();
            let conditions =
                conditions.map(|(key, value)| (key, value.to_string().replace('"', "")));
            vec![
                format!("queue_details {queue}\t{size}\t{count}\t{ladder}\t{winner_stays}"),
                format!("queue_maps {queue}{}", fields(&view.maps)),
                format!("queue_regions {queue}{}", fields(&view.regions)),
                format!("queue_settings {queue}{}", pairs(&*view.settings)),
                format!("queue_conditions {queue}{}", pairs(conditions)),
            ]
        }
        _ => Vec::new(),
    }
}

/// Puts a tab before each value.
fn fields(values: impl IntoIterator<Item = impl Display>) -> String {
    values.into_iter().map(|value| format!("\t{value}")).collect()
}

pub fn pairs(pairs: impl IntoIterator<Item = (impl Display, impl Display)>) -> String {
    fields(pairs.into_iter().map(|(key, value)| format!("{key}={value}")))
}
