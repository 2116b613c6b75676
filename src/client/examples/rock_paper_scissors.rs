//! One rated round of rock, paper, scissors. `docs/first-game.md` explains it.

use muster_client::{Audience, Client, Event, Login, Options, Report, Trust};

const HANDS: [&str; 3] = ["rock", "paper", "scissors"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let usage = "usage: HOST:PORT CERTIFICATE NAME PASSWORD rock|paper|scissors";
    let words = Vec::from_iter(std::env::args().skip(1));
    let [server, certificate, name, password, hand] = words.try_into().or(Err(usage))?;
    let mine = HANDS.iter().position(|own| *own == hand).ok_or(usage)? as u8;

    let login = Login::Register { email: format!("{name}@example.org"), name, password };
    let trust = Trust::pin(&std::fs::read_to_string(certificate)?)?;
    let mut client = Client::connect(Options::new(&server, login).trusting(trust));
    client.join_queue("duel");
    let (mut match_id, mut team) = (String::new(), 0);
    loop {
        while let Some(event) = client.poll() {
            match event {
                Event::ReadyCheck { .. } => client.accept_match(),
                Event::Match(place) => (match_id, team) = (place.match_id, place.team),
                // It is sent at each arrival, so that a player who returns has it too.
                Event::Joined { .. } => _ = client.send(Audience::Everyone, &[mine]),
                Event::Message { data, .. } => match *data {
                    [theirs] if theirs == mine => client.report(Report::Draw),
                    [theirs] if theirs == (mine + 1) % 3 => {
                        client.report(Report::Ranking(&[1 - team]))
                    }
                    _ => client.report(Report::Ranking(&[team])),
                },
                Event::Receipt { .. } => client.leave_room(),
                Event::Result(result) if result.match_id == match_id && result.is_decided() => {
                    for player in result.players {
                        println!("{}: {:.0}", player.user.name, player.rating_after.unwrap_or(0.0));
                    }
                    client.close();
                }
                Event::Refused { reason, .. } | Event::Disconnected { reason } => {
                    eprintln!("{reason}")
                }
                Event::Closed { reason } => return reason.map_or(Ok(()), |why| Err(why.into())),
                _ => {}
            }
        }
        // A real game draws a frame here.
        std::thread::sleep(std::time::Duration::from_millis(16));
    }
}
