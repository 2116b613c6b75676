//! The user `SLDB`, whom SPADS asks for the skills by which it balances teams.

use super::line::parse_number;
use super::session::Connection;
use super::text::SKILL_SERVICE;
use muster_model::{Command, RatingCommand, Reply, Skill, Skills, UserId};

/// Answers `!#getSkill 3 id[|address]...`, where 3 is the version of the exchange.
pub fn receive_message(conn: &mut Connection, text: &str) {
    let Some(accounts) = text.strip_prefix("!#getSkill 3 ") else { return };
    let ids = accounts.split(' ').filter_map(|account| parse_number(account.split('|').next()?));
    let command = RatingCommand::Skills(ids.map(UserId).collect());
    conn.ask(Command::Rating(command), |conn, result| {
        let Ok(Reply::Skills(skills)) = result else { return };
        for (user, Skills { duel, free_for_all, two_teams, more_teams }) in skills {
            // The zeros are: no error, nothing hidden from other players, and no class.
            let field = |Skill { rating, uncertainty }| format!("{rating:.2},{uncertainty:.2},0");
            let fields = [duel, free_for_all, two_teams, more_teams].map(field).join("|");
            conn.tell(format_args!("SAIDPRIVATE {SKILL_SERVICE} !#skill {user}|0|0|{fields}"));
        }
    });
}
