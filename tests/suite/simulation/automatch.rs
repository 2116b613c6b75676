//! Pairs of RLink players who log in, are matched and report. After any refusal a new pair begins.

use serde_json::Value;

use super::stage::{STEPS_PER_SECOND, Shared, Socket, pause};
use crate::rlink::client::{login_request, post, settings};
use crate::support::listeners::RLINK_PLAIN;

struct Pair<'a> {
    stage: &'a Shared,
    /// It is also their game's version, so that they meet only each other.
    round: u32,
    /// Each one's id and session.
    players: Vec<(u32, String)>,
}

pub async fn play(stage: Shared) {
    for round in 1.. {
        if (Pair { stage: &stage, round, players: Vec::new() }).play().await.is_some() {
            stage.borrow_mut().ledger.finishers.insert("RLink".into());
        }
        pause(STEPS_PER_SECOND).await;
    }
}

impl Pair<'_> {
    async fn play(mut self) -> Option<()> {
        for number in [2 * self.round, 2 * self.round + 1] {
            let welcome =
                Socket::request(self.stage, RLINK_PLAIN, &login_request(number, "")).await?;
            self.players.push((welcome[5][0][1].as_u64()? as u32, welcome[1].as_str()?.to_owned()));
        }
        let mut number = None;
        for player in [0, 1, 0, 0, 0] {
            let answer = self
                .call(player, "automatch2/polling", "matchTypes=[6]&partySessionID=444")
                .await?;
            number = answer[12].as_u64().filter(|&number| number > 0 && player == 0);
            if number.is_some() {
                break;
            }
        }
        let (number, ids) = (number? as u32, [0, 1].map(|player| self.players[player].0));
        let form = format!("advertisementid={number}&party=-1&race=-1&team=-1");
        self.call(0, "advertisement/update", &form).await?;
        self.call(1, "advertisement/join", &form).await?;
        self.call(0, "advertisement/updateState", &format!("{form}&state=1")).await?;
        let report = format!("match_id={number}&profile_ids=[{},{}]&results=[1,0]", ids[0], ids[1]);
        for player in [0, 1, 0] {
            self.call(player, "party/reportMatch", &report).await?;
            self.stage.borrow_mut().ledger.reports.insert((number, ids[player]));
        }
        self.stage.borrow_mut().ledger.decided.insert(number);
        Some(())
    }

    async fn call(&self, player: usize, route: &str, form: &str) -> Option<Value> {
        let own =
            format!("appbinarychecksum={}&sessionID={}&{form}", self.round, self.players[player].1);
        let request = post(&format!("/game/{route}"), &settings(&own));
        Socket::request(self.stage, RLINK_PLAIN, &request).await.filter(|answer| answer[0] == 0)
    }
}
