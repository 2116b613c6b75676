//! What a client needs to know before it connects.

use std::fmt;

use crate::trust::Trust;

/// The settings of a [`Client`](crate::Client).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Angen's `host:port`. For a cluster, give each node's with commas between.
    pub servers: String,
    /// Who the player is.
    pub login: Login,
    /// Which certificates to believe. The default is the system's authorities.
    pub trust: Trust,
    /// The game's name and version, which operators see.
    pub user_agent: String,
    /// Whether to seal connections to rooms. The default is true.
    pub seals: bool,
    /// The player has accepted the operator's terms of use, if there are any.
    pub accepts_terms: bool,
}

impl Options {
    /// The default settings for these servers.
    pub fn new(servers: &str, login: Login) -> Self {
        let (servers, user_agent) = (servers.to_owned(), "muster-client".to_owned());
        Self { servers, login, trust: Trust::System, user_agent, seals: true, accepts_terms: false }
    }

    /// Believes these certificates in place of the default.
    pub fn trusting(self, trust: Trust) -> Self {
        Self { trust, ..self }
    }
}

/// How the player proves who they are.
#[derive(Clone)]
#[expect(missing_docs, reason = "the fields' names say it all")]
pub enum Login {
    /// A token from `issue-token`, or from an earlier [`Event::LoggedIn`](crate::Event::LoggedIn).
    Token(String),
    /// An account that exists.
    Password { name: String, password: String },
    /// Makes the account if it does not exist, and logs in to it.
    Register { name: String, password: String, email: String },
}

impl fmt::Debug for Login {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Login").finish_non_exhaustive()
    }
}
