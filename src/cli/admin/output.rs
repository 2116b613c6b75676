//! Formats the admin API's answers for a terminal.

use std::fmt::Write;

use serde_json::Value;

use crate::admin::Call;

pub fn describe(call: &Call, answer: &Value) -> String {
    let each = |line: fn(&Value) -> String| items(answer).map(line).collect();
    let lines: Vec<String> = match call {
        Call::Status {} => fields(answer),
        Call::History { .. } => table(
            &core_samples(answer),
            "unix_millis players core connections cpu lag_ms p50_ms p99_ms bytes_in bytes_out",
        ),
        Call::Reload {} if answer["has_file"] == false => {
            vec![
                "the server has no configuration file; only certificates and secrets were read"
                    .to_owned(),
            ]
        }
        Call::Kick { .. } if answer["was_online"] == false => vec!["was not online".to_owned()],
        Call::Reload {} => needing_restart(answer).collect(),
        Call::Upgrade {} => {
            let [version, pid, pause] =
                ["version", "pid", "pause_ms"].map(|key| text(&answer[key]));
            let summary =
                format!("version {version} serves, as process {pid}; play paused for {pause} ms");
            [summary].into_iter().chain(needing_restart(answer)).collect()
        }
        Call::Nodes {} => table(answer, "id name home stopping cores logins seats region address"),
        Call::Audit { .. } => table(answer, "number at by action subject details reason"),
        Call::Players { .. } => {
            table(answer, "id name alias online roles banned_until muted_until")
        }
        Call::Player { .. } => {
            let ratings = standings("ladder", "ladder", &answer["ratings"]);
            [fields(answer), fields(&answer["conduct"]), ratings].concat()
        }
        Call::ExportAccount { .. } => vec![format!("{answer:#}")],
        Call::PlayerHistory { .. } => history(answer),
        Call::ResetCode { .. } | Call::BanAddress { .. } | Call::BanMachine { .. } => {
            fields(answer)
        }
        Call::UnbanAddress { .. } | Call::UnbanMachine { .. } if answer["was_banned"] == false => {
            vec!["had no ban of its own".to_owned()]
        }
        Call::Bans { .. } => table(&answer["bans"], "origin banned_until at by reason"),
        Call::Channels {} => table(answer, "channel operators topic"),
        Call::Reports { .. } => each(report),
        Call::Report { .. } => {
            [vec![report(answer)], table(&answer["chat"], "at place sender text")].concat()
        }
        Call::Queues { .. } => each(queue),
        Call::Why { .. } => each(wait),
        Call::Lobbies { .. } => {
            table(&answer["lobbies"], "number kind game name map started_at members")
        }
        Call::Ladders {} | Call::NewSeason { .. } => each(|one| {
            let [name, system] = ["name", "system"].map(|key| text(&one[key]));
            format!("{name}: {system}, season {}, {} ranked", one["season"], one["ranked"])
        }),
        Call::Ladder { .. } => standings("player", "name", &answer["rows"]),
        Call::Ratings { .. } => standings("ladder", "ladder", answer),
        Call::Calibration { .. } => table(&answer["bins"], "predicted actual matches"),
        Call::Disputes { .. } if items(answer).next().is_none() => vec!["no disputes".to_owned()],
        Call::Disputes { .. } | Call::Matches { .. } => each(case),
        Call::Rule { .. } => vec![case(answer)],
        Call::VoidPlayer { .. } => vec![format!("matches voided: {}", answer["count"])],
        Call::IssueToken { .. } => vec![text(&answer["token"])],
        Call::StartMatch { .. } => vec![format!("match {}", answer["match_number"])],
        Call::Allocations { .. } => table(answer, "match_id queue map region expires_at players"),
        Call::Events { .. } => each(event),
        Call::Recordings { .. } => each(|one| {
            [&one["id"], &one["started_at"], &one["info"]["lobbyName"]].map(text).join(" ")
        }),
        Call::Streams { .. } => {
            table(&answer["streams"], "id connected private name mission players")
        }
        Call::ImportAccounts { .. }
        | Call::ImportRelationships(_)
        | Call::ImportRatings(_)
        | Call::ImportBans(_) => {
            let unused = items(&answer["unused_columns"]);
            let unused = unused.map(|title| format!("column not used: {}", text(title)));
            let verb =
                if answer["dry_run"] == true { "that would be imported" } else { "imported" };
            let count = format!("rows {verb}: {}", answer["count"]);
            unused.chain([count]).chain(fields(&answer["summary"])).collect()
        }
        Call::ImportRecordings(_) => {
            let outcome = if answer["added"] == true { "added" } else { "was there already" };
            vec![format!("{} {outcome}", text(&answer["id"]))]
        }
        _ => Vec::new(),
    };
    lines.join("\n")
}

fn needing_restart(answer: &Value) -> impl Iterator<Item = String> {
    items(&answer["needs_restart"]).map(|key| format!("{} needs a restart", text(key)))
}

pub fn describe_error(answer: &Value) -> String {
    let mut lines = answer["error"].as_str().unwrap_or_default().to_owned();
    for one in items(&answer["problems"]) {
        let problem = one["problem"].as_str().unwrap_or_default();
        _ = write!(lines, "\n  row {}: {problem}", one["row"]);
    }
    let unshown =
        answer["problem_count"].as_u64().unwrap_or(0) as usize - items(&answer["problems"]).count();
    if unshown > 0 { format!("{lines}\n  and {unshown} more") } else { lines }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn decimal(number: &Value) -> f64 {
    number.as_f64().unwrap_or_default()
}

/// Escapes strings, since a player's text may hold terminal control codes.
fn text(value: &Value) -> String {
    match value {
        Value::Null => "-".to_owned(),
        Value::String(text) => text.escape_debug().to_string(),
        Value::Number(number) if number.is_f64() => format!("{:.2}", decimal(value)),
        Value::Array(all) if all.is_empty() => "-".to_owned(),
        Value::Array(all) => Vec::from_iter(all.iter().map(text)).join(", "),
        Value::Object(person) if let Some(name) = person.get("name") => text(name),
        Value::Object(object) => Vec::from_iter(object.values().map(text)).join(" "),
        other => other.to_string(),
    }
}

fn fields(object: &Value) -> Vec<String> {
    let fields = object.as_object().into_iter().flatten();
    let fields = fields.filter(|(key, _)| !["ratings", "conduct"].contains(&key.as_str()));
    fields.map(|(key, value)| format!("{key}: {}", text(value))).collect()
}

/// `columns` lists JSON keys, separated by spaces.
fn table(list: &Value, columns: &str) -> Vec<String> {
    let header = Vec::from_iter(columns.split(' ').map(str::to_owned));
    let cells = |item: &Value| Vec::from_iter(header.iter().map(|key| text(&item[key])));
    let mut rows = Vec::from_iter(items(list).map(cells));
    rows.insert(0, header);
    let width = |column: usize| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(80)
    };
    let widths = Vec::from_iter((0..rows[0].len()).map(width));
    let line = |row: &Vec<String>| {
        String::from_iter(row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")))
    };
    rows.iter().map(|row| line(row).trim_end().to_owned()).collect()
}

fn core_samples(samples: &Value) -> Value {
    let rows = items(samples).flat_map(|sample| {
        items(&sample["cores"]).enumerate().map(|(index, core)| {
            let mut row = core.clone();
            (row["unix_millis"], row["players"]) =
                (sample["unix_millis"].clone(), sample["players"].clone());
            row["core"] = index.into();
            row
        })
    });
    rows.collect()
}

fn standings(label: &str, key: &str, rows: &Value) -> Vec<String> {
    let rows = items(rows).map(|row| {
        let [rank, wins, losses, draws, streak, label] =
            ["rank", "wins", "losses", "draws", "streak", key].map(|key| text(&row[key]));
        let (rating, peak) = (decimal(&row["rating"]), decimal(&row["peak"]));
        format!(
            "{rank:>8}{rating:>10.2}{peak:>10.2}{wins:>6}{losses:>6}{draws:>6}{streak:>7}  {label}"
        )
    });
    let header = format!("    rank    rating      peak   won  lost drawn streak  {label}");
    std::iter::once(header).chain(rows).collect()
}

fn history(answer: &Value) -> Vec<String> {
    let sections = [
        ("former_names", "name until"),
        ("logins", "origin first_at last_at banned_until shared_with"),
        ("sanctions", "at by action details reason"),
        ("reports", "number at by about closed comment"),
        ("incidents", "match at kind"),
    ];
    let section = |(key, columns)| {
        let rows = table(&answer[key], columns).into_iter().map(|row| format!("  {row}"));
        std::iter::once(format!("{key}:")).chain(rows)
    };
    sections
        .into_iter()
        .filter(|own| items(&answer[own.0]).next().is_some())
        .flat_map(section)
        .collect()
}

fn report(one: &Value) -> String {
    let [by, about] = ["by", "about"].map(|key| {
        let alias = one[key]["alias"].as_str().map(|alias| format!(" {alias:?}"));
        text(&one[key]) + &alias.unwrap_or_default()
    });
    let comment = one["comment"].as_str().unwrap_or_default();
    let state = if one["closed"] == true { ", closed" } else { "" };
    let (at, reason, number) = (text(&one["at"]), &one["reason"], &one["number"]);
    format!("{at} {by} about {about}, reason {reason}: {comment:?} (report {number}{state})")
}

fn event(one: &Value) -> String {
    let details = match one["kind"].as_str().unwrap_or_default() {
        "result" => "match_number outcome players",
        "called_off" => "match_number",
        "ban" => "player until",
        "unban" => "player",
        "report" => "by about",
        _ => "ladder",
    };
    let details = details.split(' ').map(|key| format!("{key}: {}", text(&one[key])));
    let [number, at, kind] = ["number", "at", "kind"].map(|key| text(&one[key]));
    format!("{number} {at} {kind}, {}", Vec::from_iter(details).join("; "))
}

fn queue(one: &Value) -> String {
    let (name, players, matches) = (text(&one["name"]), &one["players"], &one["matches_made"]);
    let mut lines = format!("{name}: {players} waiting, {matches} matches made");
    let bands = table(
        &one["bands"],
        "from_points waiting matched mean_wait_seconds longest_wait_seconds mean_gap_points",
    );
    let longest = table(&one["longest_waiting"], "waited_seconds points members");
    for line in [bands, longest].iter().filter(|table| table.len() > 1).flatten() {
        _ = write!(lines, "\n  {line}");
    }
    lines
}

fn wait(one: &Value) -> String {
    let estimate =
        one["estimate_seconds"].as_u64().map(|seconds| format!(", about {seconds} s to go"));
    let [queue, reason] = ["queue", "reason"].map(|key| text(&one[key]));
    format!("{queue}: {reason}. Waited {} s{}", one["waited_seconds"], estimate.unwrap_or_default())
}

fn case(case: &Value) -> String {
    let mut lines = format!("match {}: {}", case["number"], text(&case["state"]));
    case["outcome"].as_str().iter().for_each(|outcome| _ = write!(lines, ", outcome {outcome}"));
    for player in items(&case["players"]) {
        _ = write!(lines, "\n  {}", text(player));
        player["team"].as_i64().iter().for_each(|team| _ = write!(lines, ", team {team}"));
        if player["believed"] == false {
            lines += ", not believed";
        }
        if let Some(before) = player["rating_before"].as_f64() {
            _ = write!(lines, ", {before:.2} to {:.2}", decimal(&player["rating_after"]));
        }
    }
    for report in items(&case["reports"]) {
        let verb = if report["appeal"] == true { "appeals for" } else { "reported" };
        _ = write!(lines, "\n  {} {verb} {}", text(&report["by"]), text(&report["outcome"]));
    }
    lines
}
