//! What players can do about their own accounts.

mod email;
mod names;
mod passwords;
mod terms;

use muster_model::Password;

use crate::support::simulated::Simulated;

/// A password as Spring clients send it.
fn digest(password: &str) -> String {
    Password::from_plain(password).digest().to_owned()
}

/// The first line that a Spring login gets, on a new connection.
fn try_login(simulated: &mut Simulated, name: &str, digest: &str) -> String {
    ask_as_stranger(simulated, &format!("LOGIN {name} {digest} 0 * test"))
}

fn ask_as_stranger(simulated: &mut Simulated, text: &str) -> String {
    let line = simulated.connect();
    simulated.read(line);
    simulated.ask(line, text).remove(0)
}
