//! Accounts, and the ways to prove one.

mod details;
mod login_queue;
mod moderation;
mod names;
mod passes;
mod passwords;
mod tokens;

pub(super) use self::details::check_details;
pub use self::details::{AccountCommand, merge_settings};
pub(super) use self::login_queue::LoginQueue;
pub use self::moderation::{Moderation, Role, Roles};
pub(super) use self::names::shown_part;
pub use self::names::{fold_case, look_alike, name_skeletons, typed_form};
pub(super) use self::passes::PassKind;
pub(super) use self::passwords::Failures;
pub use self::tokens::Token;
use super::input::{Caller, ClientInfo, Credential};
use super::records::Account;
use super::refusal::Refusal;
use super::world::{Outcome, World};

impl World {
    pub(super) fn log_in(
        &mut self,
        from: Caller,
        credential: Credential,
        client: ClientInfo,
    ) -> Outcome {
        Refusal::AlreadyLoggedIn.unless(self.presence.login_of(from).is_err())?;
        let enter =
            |client| move |world: &mut World, account: Account| world.enter(from, account, client);
        match credential {
            Credential::Password(user, password) => {
                self.authenticate(from, user, password, enter(client))
            }
            Credential::Token(code) => self.check_token(from, &code, enter(client)),
            Credential::NameOnly(name) => self.open_passwordless(from, name, enter(client)),
            Credential::Platform(login) => self.log_in_by_platform(from, *login, client),
        }
    }
}
