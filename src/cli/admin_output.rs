//! How `muster admin` prints the server's replies.

use std::fmt::Write;

use crate::domain::{Arrival, Case, Identity, Ranked, Reply, Standing};

const STANDING_HEADER: &str = "    rank    rating      peak   won  lost drawn streak";

pub fn describe(reply: &Reply) -> String {
    let lines: Vec<String> = match reply {
        Reply::Ladders(ladders) => Vec::from_iter(ladders.iter().map(|ladder| {
            let (name, system) = (&ladder.name, ladder.formula.system.name());
            format!("{name}: {system}, season {}, {} ranked", ladder.season, ladder.ranked_count)
        })),
        Reply::LadderPage(page) => {
            table("player", page.rows.iter().map(|(person, row)| (name(person), row)))
        }
        Reply::Ratings { ratings, .. } => {
            table("ladder", ratings.iter().map(|(ladder, row)| (ladder.name.to_string(), row)))
        }
        Reply::Case(case) => vec![describe_case(case)],
        Reply::Cases(cases) if cases.is_empty() => vec!["no disputes".to_owned()],
        Reply::Cases(cases) => cases.iter().map(describe_case).collect(),
        Reply::Complaints(all) => Vec::from_iter(all.iter().map(|(complaint, profiles)| {
            let [by, about] =
                profiles.each_ref().map(|own| format!("{} {:?}", own.name, own.alias));
            format!(
                "{} {by} about {about}, reason {}: {:?}",
                complaint.at, complaint.reason, complaint.comment
            )
        })),
        Reply::Count(count) => vec![format!("matches voided: {count}")],
        Reply::Waits(waits) => Vec::from_iter(waits.iter().map(|wait| {
            let estimate =
                wait.estimate_seconds().map(|seconds| format!(", about {seconds} s to go"));
            let (queue, waited) = (&wait.queue.name, wait.waited.as_secs());
            format!("{queue}: {}. Waited {waited} s{}", wait.reason, estimate.unwrap_or_default())
        })),
        _ => Vec::new(),
    };
    lines.join("\n")
}

/// In the form that `muster simulate --arrivals` reads.
pub fn arrivals_csv(arrivals: &[Arrival]) -> String {
    let mut text = "seconds,points,gave_up_after\n".to_owned();
    for Arrival { unix_millis, points, gave_up_after, .. } in arrivals {
        let seconds = (unix_millis - arrivals[0].unix_millis) as f64 / 1000.0;
        let points = Vec::from_iter(points.iter().map(i32::to_string)).join(" ");
        let gave_up_after = gave_up_after.map(|time| format!("{:.3}", time.as_secs_f64()));
        _ = writeln!(text, "{seconds:.3},{points},{}", gave_up_after.unwrap_or_default());
    }
    text
}

/// A name may hold what a terminal would obey.
fn name(person: &Identity) -> String {
    person.name.escape_debug().to_string()
}

fn table<'a>(label: &str, rows: impl Iterator<Item = (String, &'a Ranked)>) -> Vec<String> {
    let rows = rows.map(|(label, row)| {
        let Standing { rating, peak, wins, losses, draws, streak, .. } = row.standing;
        let rank = row.rank.map_or("-".to_owned(), |rank| rank.to_string());
        format!(
            "{rank:>8}{rating:>10.2}{peak:>10.2}{wins:>6}{losses:>6}{draws:>6}{streak:>7}  {label}"
        )
    });
    std::iter::once(format!("{STANDING_HEADER}  {label}")).chain(rows).collect()
}

fn describe_case(case: &Case) -> String {
    let mut text = format!("match {}: {}", case.match_id, case.state.name());
    case.outcome.iter().for_each(|outcome| _ = write!(text, ", outcome {outcome}"));
    for player in &case.players {
        _ = write!(text, "\n  {}", name(&player.person));
        player.team.iter().for_each(|team| _ = write!(text, ", team {team}"));
        player
            .ratings()
            .iter()
            .for_each(|(before, after)| _ = write!(text, ", {before:.2} to {after:.2}"));
    }
    for report in &case.reports {
        _ = write!(text, "\n  {} reported {}", name(&report.by), report.outcome);
    }
    text
}
