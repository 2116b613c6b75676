//! The admin API's calls. Each is both a route, `/api/NAME`, and a subcommand, `muster admin NAME`.

use std::net::IpAddr;
use std::num::NonZeroU32;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::de::value::{Error, MapAccessDeserializer, MapDeserializer};
use serde::de::{Error as _, IntoDeserializer};
use serde::{Deserialize, Deserializer, Serialize};
use uuid::Uuid;

use muster_model::{Json, Role};

const LADDER_ROWS: usize = 50;
/// The console's dialog has a copy of this text.
pub const KEPT_BY_ERASURE: &str = "Kept: its matches, under a number; its name and messages inside \
    the files of recordings, and in what a delayed stream has yet to send; its name in \
    titles and topics, and in the server's log, backups and PostgreSQL's unused space; bans of its \
    addresses and machines; and a hash of a Steam, Xbox or external id, for its ban.";

#[derive(clap::Subcommand, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Call {
    /// Show the server's health, and how many are playing
    Status {},
    /// Show players, traffic, latency and lag for each core, second by second
    History {
        /// Only later samples
        #[arg(long, value_name = "UNIX_MILLIS")]
        after: Option<i64>,
    },
    /// Read the configuration file and the certificates again
    Reload {},
    /// Replace the running server with the program that is now at its path, in mid-match
    Upgrade {},
    /// List the nodes of the cluster
    Nodes {},
    /// Let another node of the cluster be the home
    HandOver {},
    /// Tell everyone who is online
    Announce { text: String },
    /// List the newest 100 things that the operator and staff have done
    Audit {
        /// Only entries with a lower number
        #[arg(long, value_name = "N")]
        before: Option<i64>,
        /// Only what this staff member has done
        #[arg(long, value_name = "NAME")]
        by: Option<String>,
        /// Only what was done to this account
        #[arg(long, value_name = "NAME")]
        subject: Option<String>,
        /// Only this action, such as ban
        #[arg(long)]
        action: Option<String>,
    },

    /// Find accounts by a part of their name or alias, or by id, email, address or machine:ID; or list some who are online
    Players { search: Option<String> },
    /// Show an account, and what it is doing
    Player { name: String },
    /// Show an account's earlier names, addresses, machines, sanctions, reports and incidents
    PlayerHistory { name: String },
    /// Change an account's name, and disconnect it
    Rename { name: String, new_name: String },
    /// Give a one-time code with which an account's owner can set a new password
    ResetCode { name: String },
    /// Create an account; its password is asked for, or read from standard input
    AddAccount {
        name: String,
        /// bot, service, moderator or admin
        #[arg(long)]
        #[schemars(with = "Option<String>")]
        role: Option<Role>,
        #[arg(skip)]
        password: String,
    },
    /// Replace an account's password, and end its sessions; the password is asked for, or read from
    /// standard input
    SetPassword {
        name: String,
        #[arg(skip)]
        password: String,
    },
    /// Give an account a role: bot, service, moderator or admin
    Grant {
        name: String,
        #[schemars(with = "String")]
        role: Role,
    },
    /// Take a role away
    Revoke {
        name: String,
        #[schemars(with = "String")]
        role: Role,
    },
    /// Disconnect an account, and refuse its logins for a minute
    Kick { name: String },
    /// Disconnect an account and refuse its logins
    Ban(Penalty),
    /// Lift a ban
    Unban { name: String },
    /// Refuse logins from an address or a range, such as 203.0.113.0/24, except those of staff
    BanAddress {
        address: String,
        /// For how long [default: until it is lifted]
        #[arg(long, value_name = "N")]
        minutes: Option<NonZeroU32>,
    },
    /// Lift the ban of an address or a range
    UnbanAddress { address: String },
    /// Refuse logins from a machine id, except those of staff
    BanMachine {
        machine: String,
        /// For how long [default: until it is lifted]
        #[arg(long, value_name = "N")]
        minutes: Option<NonZeroU32>,
    },
    /// Lift the ban of a machine id
    UnbanMachine { machine: String },
    /// List the newest 100 bans of addresses and machines
    Bans {
        /// How many to pass over
        #[arg(long, value_name = "N")]
        skip: Option<usize>,
    },
    /// Refuse an account's messages, and its new names, titles and channels
    Mute(Penalty),
    /// Lift a mute
    Unmute { name: String },
    /// Set an account's clan tag, or with no tag clear it
    Clan { name: String, tag: Option<String> },
    /// Let an RLink account, such as /steam/7656..., bind to the next device that uses it
    ResetDevice { name: String },
    /// Print all that is stored about an account, as JSON
    ExportAccount { name: String },
    /// Delete an account's personal data, for good
    #[command(after_help = KEPT_BY_ERASURE)]
    Erase {
        name: String,
        /// Yes, for good
        #[arg(long)]
        #[serde(default)]
        confirm: bool,
    },
    /// List the newest 100 open reports that players have made about each other
    Reports {
        /// Only those with a lower number
        #[arg(long, value_name = "REPORT")]
        before: Option<u32>,
        /// Closed ones too
        #[arg(long)]
        #[serde(default)]
        all: bool,
    },
    /// Show a report with its chat
    Report {
        #[arg(value_name = "REPORT")]
        number: u32,
    },
    /// Mark a report as dealt with
    CloseReport {
        #[arg(value_name = "REPORT")]
        number: u32,
    },

    /// List the registered channels
    Channels {},
    /// Register a channel, or set its topic
    RegisterChannel {
        channel: String,
        /// An empty one clears it [default: keep it]
        #[arg(long, value_name = "TEXT")]
        topic: Option<String>,
    },
    /// Forget a channel's topic and operators
    UnregisterChannel { channel: String },
    /// Let an account set a registered channel's topic, and kick from it
    Op { channel: String, name: String },
    /// Take those rights away
    Deop { channel: String, name: String },

    /// Show each queue, with wait and fairness by rating band, and its 20 oldest tickets
    Queues {
        /// How many tickets to pass over
        #[arg(long, value_name = "N")]
        skip: Option<usize>,
    },
    /// Show what keeps a player waiting in each of their queues
    Why { name: String },
    /// Print a queue's recorded arrivals as CSV, for `muster simulate --arrivals`
    Arrivals { queue: String },
    /// List 100 lobbies and rooms
    Lobbies {
        /// How many to pass over
        #[arg(long, value_name = "N")]
        skip: Option<usize>,
    },

    /// List the ladders
    Ladders {},
    /// Print a page of a ladder
    Ladder {
        ladder: String,
        /// The first rank to show
        #[arg(long, value_name = "RANK", default_value_t = 1)]
        #[serde(default)]
        start: usize,
        /// How many rows, up to 200
        #[arg(long, value_name = "N", default_value_t = LADDER_ROWS)]
        #[serde(default = "ladder_rows")]
        count: usize,
        /// [default: the current one]
        #[arg(long, value_name = "N")]
        season: Option<u32>,
    },
    /// Print a player's ratings
    Ratings { name: String },
    /// Compare the wins that a ladder's ratings predicted with those that came
    Calibration { ladder: String },
    /// End a ladder's season and begin the next
    NewSeason {
        ladder: String,
        /// Refuse unless this is the current season, so that the call is safe to repeat
        #[arg(long, value_name = "SEASON")]
        ending: Option<u32>,
    },
    /// List the newest 50 matches
    Matches {
        /// Only this account's
        #[arg(long, value_name = "NAME")]
        player: Option<String>,
        #[arg(long)]
        ladder: Option<String>,
        /// Only those with a lower number
        #[arg(long, value_name = "MATCH")]
        before: Option<u32>,
    },
    /// List the oldest 50 matches whose reports conflict
    Disputes {
        /// Only those with a higher number
        #[arg(long, value_name = "MATCH", default_value_t)]
        #[serde(default)]
        after: u32,
    },
    /// Decide a match for good, and re-rate its ladder
    Rule {
        #[arg(value_name = "MATCH")]
        number: u32,
        /// The winning team, teams from best to worst (2,0,1), draw, or none to void the match
        outcome: String,
        /// Refuse unless this is the match's ruling so far: an outcome, or unruled
        #[arg(long, value_name = "OUTCOME")]
        replaces: Option<String>,
    },
    /// Void every match that an account has played, and re-rate the ladders
    VoidPlayer { name: String },

    /// Give a login token for an id of your own, and make its account if there is none
    IssueToken {
        /// Any text by which you know the player; its case counts
        external_id: String,
        /// The name for a new account [default: a random one]
        #[arg(long)]
        name: Option<String>,
        /// The player's address, for a server with limits.tokens_keep_address
        #[arg(long, value_name = "IP")]
        address: Option<IpAddr>,
    },
    /// Start a match of a queue between chosen players, who must be online
    StartMatch {
        /// The queue's name or id
        queue: String,
        /// For each team, its players' names with commas between
        #[arg(required = true, value_name = "TEAM")]
        #[serde(deserialize_with = "from_json_text")]
        teams: Vec<Team>,
    },
    /// List the oldest 50 matches that wait for a game server
    Allocations {
        /// Only those with a higher number
        #[arg(long, value_name = "MATCH", default_value_t)]
        #[serde(default)]
        after: u32,
        /// If there are none, wait this many seconds for one, up to 60
        #[arg(long, value_name = "SECONDS", default_value_t)]
        #[serde(default)]
        wait: u16,
    },
    /// Send a waiting match's players to a game server
    AssignServer {
        match_id: Uuid,
        address: String,
        /// Whatever else the players need, on one line
        #[arg(long, value_name = "TEXT", default_value_t, hide_default_value = true)]
        #[serde(default)]
        data: String,
    },
    /// Call a waiting match off, and put its players back in their places
    RefuseMatch { match_id: Uuid },
    /// Give the result of a match that was played on a game server
    ReportResult {
        match_id: Uuid,
        /// The winning team, teams from best to worst (2,0,1), draw, or none to void the match
        outcome: String,
    },
    /// List the next 200 results, re-ratings, bans and reports, oldest first
    Events {
        /// The number of the last event that you have [default: start with the oldest kept]
        #[arg(long, value_name = "N")]
        after: Option<i64>,
        /// If there are none, wait this many seconds for one, up to 60
        #[arg(long, value_name = "SECONDS", default_value_t)]
        #[serde(default)]
        wait: u16,
    },

    /// List the newest 100 recordings
    Recordings {
        /// A part of the lobby's name
        #[arg(long, value_name = "TEXT")]
        lobby: Option<String>,
        /// A part of a player's name
        #[arg(long, value_name = "TEXT")]
        player: Option<String>,
        /// Only those older than this recording
        #[arg(long, value_name = "ID")]
        before: Option<Uuid>,
    },
    /// Print what a map shows of a recording, as lines of JSON
    Scene { id: Uuid },
    /// List 100 live streams
    Streams {
        /// How many to pass over
        #[arg(long, value_name = "N")]
        skip: Option<usize>,
    },
    /// Print what a map shows of a live stream, as lines of JSON, until it closes
    Watch {
        id: String,
        /// Ask the producers to enter the lobby
        #[arg(long)]
        #[serde(default)]
        join: bool,
    },

    /// Create accounts from a CSV file: all of them, or none
    ImportAccounts {
        #[serde(skip)]
        file: PathBuf,
        /// The file's encoding, such as windows-1251 [default: UTF-8, or what a byte-order mark says]
        #[arg(long, value_name = "LABEL")]
        encoding: Option<String>,
        /// Check the file, and say what would happen, but store nothing
        #[arg(long)]
        #[serde(default)]
        dry_run: bool,
        /// Take names that look like others, for a community that has them already
        #[arg(long)]
        #[serde(default)]
        keep_lookalikes: bool,
    },
    /// Add friends and ignores from a CSV file: all of them, or none
    ImportRelationships(TableUpload),
    /// Give accounts their first ratings from a CSV file: all of them, or none
    ImportRatings(TableUpload),
    /// Ban addresses and machines from a CSV file: all of them, or none
    ImportBans(TableUpload),
    /// Add .vtgr files to the catalogue of recordings; one that is there already is skipped
    ImportRecordings(Uploads),
    /// Print every account as CSV
    ExportAccounts {
        /// With the passwords' hashes, for an import elsewhere
        #[arg(long)]
        #[serde(default)]
        hashes: bool,
    },
    /// Print every friendship and ignore as CSV
    ExportRelationships {},
    /// Print every rating as CSV
    ExportRatings {},

    /// Give a staff account a bearer token
    #[command(skip)]
    SignIn { name: String, password: String },
    /// Revoke the caller's token
    #[command(skip)]
    SignOut {},
    /// Describe the caller
    #[command(skip)]
    Whoami {},
}

#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Penalty {
    pub name: String,
    /// For how long [default: until it is lifted]
    #[arg(long, value_name = "N")]
    pub minutes: Option<NonZeroU32>,
}

/// The API takes the table as the body of the request.
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TableUpload {
    #[serde(skip)]
    pub file: PathBuf,
    /// The file's encoding, as for import-accounts
    #[arg(long, value_name = "LABEL")]
    pub encoding: Option<String>,
    /// Check the file, but store nothing
    #[arg(long)]
    #[serde(default)]
    pub dry_run: bool,
}

/// The API takes one file as the body of each request.
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Uploads {
    #[arg(required = true, value_name = "FILE")]
    #[serde(skip)]
    pub files: Vec<PathBuf>,
}

/// A team's names: as a list, or as text with commas between.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a team's names, as a list or with commas between")]
pub enum Team {
    List(Vec<String>),
    Text(String),
}

impl From<String> for Team {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl Team {
    pub fn names(self) -> Vec<String> {
        match self {
            Self::List(names) => names,
            Self::Text(text) => text.split(',').map(|name| name.trim().to_owned()).collect(),
        }
    }
}

/// Every parameter arrives as text, so a list comes as its JSON.
fn from_json_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Team>, D::Error> {
    serde_json::from_str(&String::deserialize(deserializer)?).map_err(D::Error::custom)
}

fn ladder_rows() -> usize {
    LADDER_ROWS
}

/// A query string, as a deserializer that parses each value as the type that its field has.
struct Parameters<'a>(&'a str);

impl<'a> IntoDeserializer<'a, Error> for Parameters<'a> {
    type Deserializer = serde_urlencoded::Deserializer<'a>;

    fn into_deserializer(self) -> Self::Deserializer {
        serde_urlencoded::Deserializer::new(form_urlencoded::parse(self.0.as_bytes()))
    }
}

impl Call {
    pub(super) fn from_parts(
        name: &str,
        parameters: &[(String, String)],
    ) -> Result<Self, serde_path_to_error::Error<Error>> {
        let query =
            form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
        let call = MapDeserializer::new(std::iter::once((name, Parameters(&query))));
        serde_path_to_error::deserialize(MapAccessDeserializer::new(call))
    }

    /// Returns the call's name and its parameters.
    pub fn parts(&self) -> (String, Json) {
        let call = serde_json::to_value(self)
            .and_then(serde_json::from_value::<std::collections::BTreeMap<_, _>>);
        call.ok().and_then(|mut call| call.pop_first()).expect("every variant has named fields")
    }
}
