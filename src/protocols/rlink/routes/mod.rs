//! The table of routes, each with the answer that it gives on failure.

mod adverts;
mod automatch;
mod catalogue;
mod community;
mod ladders;
mod loadouts;
mod login;
mod matches;
mod peers;
mod profiles;
mod store;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::catalogues::Signed;
use super::cloud;
use super::route_context::Handler;
use super::settings::RlinkSettings;

const PATH_BYTES_MAX: usize = 96;
const FAILED: &str = "[2]";
const NO_LIST: &str = "[2,[]]";
const NO_LISTS: &str = "[2,[],[]]";

pub struct Route {
    path: &'static str,
    pub needs_session: bool,
    pub action: Action,
}

#[derive(Clone, Copy)]
pub enum Action {
    Fixed(&'static str),
    Catalogue(Signed),
    Handled { handler: Handler, failure: &'static str },
    ReadSession,
}

impl Action {
    /// The answer, if it is the same for every session. `signature` is the request's.
    pub fn common_answer<'a>(
        self,
        settings: &'a RlinkSettings,
        signature: Option<&str>,
    ) -> Option<&'a str> {
        match self {
            Self::Fixed(body) => Some(body),
            Self::Catalogue(kind) => Some(settings.catalogues.answer(kind, signature)),
            Self::Handled { .. } | Self::ReadSession => None,
        }
    }
}

const fn signed(path: &'static str, kind: Signed) -> Route {
    Route { path, needs_session: true, action: Action::Catalogue(kind) }
}

const fn handled(path: &'static str, failure: &'static str, handler: Handler) -> Route {
    Route { path, needs_session: true, action: Action::Handled { handler, failure } }
}

const fn constant(path: &'static str, body: &'static str) -> Route {
    Route { path, needs_session: true, action: Action::Fixed(body) }
}

const fn open(route: Route) -> Route {
    Route { needs_session: false, ..route }
}

const CLOUD: &[Route] = &[
    handled("/game/cloud/getFileURL", NO_LIST, cloud::list),
    handled("/game/cloud/getTempCredentials", r#"[2,0,"",""]"#, cloud::sign),
];

/// Finds a route, ignoring case.
pub fn find(path: &str) -> Option<&'static Route> {
    static BY_PATH: LazyLock<FxHashMap<Vec<u8>, &Route>> = LazyLock::new(|| {
        let areas = [
            login::ROUTES,
            profiles::ROUTES,
            adverts::ROUTES,
            peers::ROUTES,
            automatch::ROUTES,
            catalogue::ROUTES,
            ladders::ROUTES,
            matches::ROUTES,
            store::ROUTES,
            loadouts::ROUTES,
            community::ROUTES,
            CLOUD,
        ];
        let routes = areas.into_iter().flatten();
        routes.map(|route| (route.path.to_ascii_lowercase().into(), route)).collect()
    });
    let mut key = arrayvec::ArrayVec::<u8, PATH_BYTES_MAX>::try_from(path.as_bytes()).ok()?;
    key.make_ascii_lowercase();
    BY_PATH.get(&*key).copied()
}

/// A route is sent to other nodes as its path.
impl serde::Serialize for Route {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.path.serialize(serializer)
    }
}

impl<'de> serde::Deserialize<'de> for &'static Route {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        find(&String::deserialize(deserializer)?)
            .ok_or_else(|| serde::de::Error::custom("no such route"))
    }
}
