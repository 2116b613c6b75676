//! Matches between chosen players, as in a tournament. Each player gets a search of their own, and
//! the match then starts as any other does once its ready check is over.

use std::sync::Arc;
use std::time::Duration;

use muster_model::{
    Caller, CheckId, LobbyView, MatchId, Person, QueueKey, Refusal, UserKey, fold_case, query,
};

use super::{Scope, allocations, conditions, ready_checks, searches};
use crate::context::{Outcome, Timer, WAITING};
use crate::{lobbies, store};

/// The reply comes once the match has a place to be played, or has been offered to the allocator.
pub fn start_match(
    cx: &mut impl Scope,
    from: Caller,
    key: QueueKey,
    teams: Vec<Vec<String>>,
) -> Outcome {
    find_queue(cx, &key, &teams)?;
    let keys = teams.iter().flatten().cloned().map(UserKey::Name).collect();
    store::ask(cx, from, query::FindPeople(keys), move |cx, people| {
        let find = |name: &String| {
            let person = people.iter().find(|person| fold_case(&person.name) == fold_case(name));
            person.cloned().ok_or_else(|| Refusal::UnknownName(name.clone()))
        };
        let people = teams.iter().flatten().map(find).collect::<Result<Vec<_>, _>>()?;
        let running = allocations::running_match(cx, people.iter().map(|one| one.id).collect());
        store::ask(cx, from, running, move |cx, running| {
            let queue = find_queue(cx, &key, &teams)?;
            Refusal::Stopping.unless(cx.nodes().can_start_matches())?;
            let mut chosen = Vec::new();
            for person in &people {
                let is_playing =
                    running.as_ref().is_some_and(|own| own.ticket_of(person.id).is_some());
                Refusal::NamedTwice(person.clone()).unless(!chosen.contains(&person.id))?;
                Refusal::InAnotherMatch(person.clone()).unless(!is_playing)?;
                admit(cx, person, queue)?;
                chosen.push(person.id);
            }
            chosen.iter().for_each(|&user| searches::drop_search(cx, user));
            chosen.iter().for_each(|&user| searches::begin_ordered(cx, user, queue));
            let teams = chosen.chunks(teams[0].len()).map(<[_]>::to_vec).collect();
            ready_checks::open_ordered(cx, queue, teams, from);
            WAITING
        })
    })
}

fn find_queue(cx: &impl Scope, key: &QueueKey, teams: &[Vec<String>]) -> Result<usize, Refusal> {
    let queue = cx.matchmaking().find_queue(key)?;
    let rules = &cx.matchmaking().queues[queue].rules;
    Refusal::OwnPairingOnly.unless(!rules.is_polled && rules.challenge.is_none())?;
    let (shape, size) = (rules.shape, teams.first().map_or(0, Vec::len));
    let fits = teams.len() == usize::from(shape.team_count)
        && (usize::from(shape.team_size_min)..=shape.team_size.into()).contains(&size)
        && teams.iter().all(|team| team.len() == size);
    Refusal::WrongTeams(shape).unless(fits).map(|()| queue)
}

/// The organiser has chosen, so the queue's conditions and the player's penalties do not count.
fn admit(cx: &impl Scope, person: &Person, queue: usize) -> Result<(), Refusal> {
    let user = person.id;
    Refusal::NotOnline(person.clone()).unless(cx.presence().is_reachable(user))?;
    let is_in_game = |lobby: Arc<LobbyView>| {
        lobby.host.is_some() && lobby.is_playing && lobby.players.contains(&user)
    };
    let is_free = cx.matchmaking().check_of(user).is_err()
        && !cx.rooms().is_playing(user)
        && !lobbies::lobby_of(cx, user).is_ok_and(is_in_game);
    Refusal::InAnotherMatch(person.clone()).unless(is_free)?;
    conditions::check_can_play(cx, user, queue)
}

/// Answers the order that made this check, if there is one and it has had no answer.
pub fn answer(cx: &mut impl Scope, id: CheckId, result: Result<MatchId, Refusal>) {
    if let Some(from) = cx.matchmaking_mut().edit_check(id).ordered_by.take() {
        // The answer may be due within another command, whose own reply must come first.
        cx.after(Duration::ZERO, Timer::AnswerOrder(from, result));
    }
}
