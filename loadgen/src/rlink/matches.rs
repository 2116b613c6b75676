//! Matchmaking over RLink, from the first poll to the start of the match.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::client::{Client, Outcome, expect_fields, list, number, require};
use crate::tally::Violation;

pub const VERSION: &str = "appbinarychecksum=1&datachecksum=-2&moddllfile=INVALID&moddllchecksum=0&modname=INVALID&modversion=INVALID&versionFlags=0";
pub const SETTINGS: &str =
    "description=SESSION_MATCH_KEY&options=b3B0&slotinfo=c2xvdA%3D%3D&visible=0&state=-1";
const POLL_VERSION: &str = "appBinCRC=1&dataCRC=-2&modDLLFile=INVALID&modDllCRC=0&modName=INVALID&modVersion=INVALID&versionFlags=0";
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const JOIN_CHECK_INTERVAL: Duration = Duration::from_millis(200);
const ADVERT_FIELDS: usize = 27;
const PEER_FIELDS: usize = 7;

pub struct Queue {
    match_type: u32,
    match_size: usize,
    /// The match in which each player has been seen, by any client on any thread.
    seen_in: Mutex<FxHashMap<u64, u64>>,
}

#[derive(PartialEq)]
pub struct Game {
    pub id: u64,
    /// Each player's profile id and team, sorted.
    pub players: Vec<(u64, u64)>,
}

impl Game {
    fn new(id: &Value, peers: &Value, seat: fn(&Value) -> Outcome<(u64, u64)>) -> Outcome<Self> {
        let mut players = list(peers)?.iter().map(seat).collect::<Outcome<Vec<_>>>()?;
        players.sort_unstable();
        Ok(Self { id: number(id)?, players })
    }

    fn of_peers(id: &Value, peers: &Value) -> Outcome<Self> {
        Self::new(id, peers, |peer| {
            expect_fields(peer, PEER_FIELDS)?;
            Ok((number(&peer[1])?, number(&peer[5])?))
        })
    }

    fn of_advert(advert: &Value) -> Outcome<Self> {
        expect_fields(advert, ADVERT_FIELDS)?;
        Self::of_peers(&advert[0], &advert[17])
    }

    fn of_message(message: &Value) -> Outcome<Self> {
        require(message.as_object().is_some_and(|keys| keys.len() == 15), Violation::WrongShape)?;
        Self::new(&message["matchID"], &message["matchMembers"], |member| {
            Ok((number(&member["profileID"])?, number(&member["teamID"])?))
        })
    }

    pub fn team_of(&self, player: u64) -> Option<u64> {
        self.players.iter().find(|seat| seat.0 == player).map(|seat| seat.1)
    }
}

impl Queue {
    pub fn new(match_type: u32, match_size: usize) -> Self {
        Self { match_type, match_size, seen_in: Mutex::default() }
    }

    /// Returns once the match has started.
    pub async fn find_match(&self, client: &mut Client<'_>, party: &[u64]) -> Outcome<Game> {
        let began = Instant::now();
        let (game, is_host) = self.poll_until_matched(client).await?;
        self.check(&game, party)?;
        let form = format!("commit={}", u8::from(!is_host));
        client.call("automatch2/stoppolling", &form, 1).await?;
        if is_host {
            host(client, &game).await?
        } else {
            join(client, game.id).await?
        }
        let start = client.push("MatchStartMessage").await?;
        expect_fields(&start, 6)?;
        require(Game::of_advert(&start[4])? == game, Violation::TwoMatches)?;
        client.shared.tally.borrow_mut().matchmaking.record(began, Instant::now());
        Ok(game)
    }

    /// Also returns whether the player hosts. The host learns by a poll, and the others by a push.
    async fn poll_until_matched(&self, client: &mut Client<'_>) -> Outcome<(Game, bool)> {
        let form = format!("{POLL_VERSION}&matchTypes=[{}]", self.match_type);
        let deadline = Instant::now() + client.shared.patience;
        while Instant::now() < deadline {
            let answer = client.call("automatch2/polling", &form, 22).await?;
            if answer[4] == client.id {
                return Ok((Game::of_peers(&answer[12], &answer[19])?, true));
            }
            if let Some(message) =
                client.push_within("Automatch2GameMessage", POLL_INTERVAL).await?
            {
                return Ok((Game::of_message(&message)?, false));
            }
            // A poll shows a joiner the match only once the push has been sent.
            if answer[12] != -1 {
                return Ok((
                    Game::of_message(&client.push("Automatch2GameMessage").await?)?,
                    false,
                ));
            }
        }
        Err(Violation::Stuck.into())
    }

    fn check(&self, game: &Game, party: &[u64]) -> Outcome {
        require(game.players.len() == self.match_size, Violation::WrongShape)?;
        let mut seen_in = self.seen_in.lock().expect("nothing panics under this lock");
        for &(player, _) in &game.players {
            require(*seen_in.entry(player).or_insert(game.id) == game.id, Violation::TwoMatches)?;
        }
        let team = game.team_of(party[0]);
        let is_together = party.iter().all(|&member| game.team_of(member) == team);
        require(team.is_some() && is_together, Violation::PartySplit)
    }
}

/// Creates the advert under its reserved id, and starts it when everyone has joined.
async fn host(client: &mut Client<'_>, game: &Game) -> Outcome {
    let (id, deadline) = (game.id, Instant::now() + client.shared.patience);
    let form = format!("advertisementid={id}&maxplayers=8&{VERSION}&{SETTINGS}");
    // A real host sees joiners on its relay. This one has no relay, so it polls.
    while Game::of_advert(&client.call("advertisement/update", &form, 2).await?[1])? != *game {
        require(Instant::now() < deadline, Violation::Stuck)?;
        client.idle(JOIN_CHECK_INTERVAL).await?;
    }
    let form = format!("advertisementid={id}&state=1");
    client.call("advertisement/updateState", &form, 1).await.map(drop)
}

pub async fn join(client: &mut Client<'_>, advert: u64) -> Outcome {
    let form = format!("advertisementid={advert}&{VERSION}&party=-1&race=-1&team=-1&password=");
    expect_fields(&client.call("advertisement/join", &form, 7).await?[6][0], PEER_FIELDS)
}
