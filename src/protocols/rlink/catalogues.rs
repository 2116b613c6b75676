//! The publisher's lists of civilisations, maps and items, as the operator supplies them.
//!
//! The files are laid out as in ageLANServer's `responses/age2`. A missing one counts as empty.

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::records::UNKNOWN;

/// With no list of civilisations, ids up to this are accepted. The game has about 60.
const RACE_ID_MAX: i32 = 255;
const ITEM_LOCATIONS: &str = "[[1,0,0,0,10000,0,0,0,1],[2,0,1,0,10000,0,1,1,0]]";
const NO_ITEMS: &str = r#"{"result":0,"dataSignature":""}"#;
/// Each signed catalogue's file, and its answer if the file is missing, in the order of `Signed`.
const SIGNED: [(&str, &str); 6] = [
    ("achievements.json", r#"[0,[],""]"#),
    ("challenges.json", r#"[0,[],[],""]"#),
    ("itemDefinitions.json", NO_ITEMS),
    ("itemBundleItems.json", NO_ITEMS),
    ("levelRewardsTable.json", NO_ITEMS),
    (
        "presenceData.json",
        r#"[0,[[0,"offline",null,"0"],[1,"online",null,"1"],[2,"away",null,"2"]],""]"#,
    ),
];

/// The catalogues that a client caches under their signature.
#[derive(Clone, Copy)]
pub enum Signed {
    Achievements,
    Challenges,
    ItemDefinitions,
    ItemBundles,
    LevelRewards,
    Presence,
}

#[derive(Debug)]
struct SignedText {
    whole: String,
    signature: String,
    /// The answer to a client whose cached copy is current.
    unchanged: String,
}

/// A match type of `automatchMaps.json`.
#[derive(Debug)]
pub struct MapPool {
    pub match_type: u32,
    pub team_size: u8,
    pub team_count: u8,
    pub maps: Vec<String>,
}

#[derive(Debug)]
pub struct Catalogues {
    signed: Vec<SignedText>,
    /// The lists of `leaderboards.json`, after its result code. Older game versions have fewer.
    pub(super) leaderboard_lists: Option<Vec<Vec<Value>>>,
    /// Pairs of a ladder and a match type that is rated on it.
    pub ladder_map: Vec<(i32, u32)>,
    pub(super) races: Vec<(i32, String)>,
    pub(super) map_list: Option<String>,
    pub map_pools: Vec<MapPool>,
    pub(super) item_locations: Vec<[i64; 9]>,
}

impl Default for Catalogues {
    fn default() -> Self {
        let parse = |(_, text): (_, &str)| SignedText::parse(text.to_owned(), text);
        Self {
            signed: SIGNED.map(|one| parse(one).expect("the empty catalogues are sound")).into(),
            leaderboard_lists: None,
            ladder_map: Vec::new(),
            races: Vec::new(),
            map_list: None,
            map_pools: Vec::new(),
            item_locations: parse_json(ITEM_LOCATIONS).expect("these are rows of nine"),
        }
    }
}

impl Catalogues {
    pub fn file_names() -> impl Iterator<Item = &'static str> {
        ["leaderboards.json", "automatchMaps.json", "itemLocations.json"]
            .into_iter()
            .chain(SIGNED.map(|(name, _)| name))
    }

    /// Takes the text of one of the `file_names`.
    pub fn add(&mut self, name: &str, text: String) -> Result<(), String> {
        match name {
            "leaderboards.json" => self.add_leaderboards(&text)?,
            "automatchMaps.json" => {
                (self.map_pools, self.map_list) = (map_pools(&text)?, Some(text))
            }
            "itemLocations.json" => self.item_locations = parse_json(&text)?,
            _ => {
                let index =
                    SIGNED.iter().position(|one| one.0 == name).ok_or("it is no catalogue")?;
                self.signed[index] = SignedText::parse(text, SIGNED[index].1)?;
            }
        }
        Ok(())
    }

    fn add_leaderboards(&mut self, text: &str) -> Result<(), String> {
        let fields: Vec<Value> = parse_json(text)?;
        let lists = fields.iter().skip(1).map(|list| list.as_array().cloned());
        let lists: Vec<Vec<Value>> = (lists.collect::<Option<_>>())
            .filter(|_| fields.len() >= 9 && fields[0] == 0)
            .ok_or("it must be a list of 0 and then at least eight lists")?;
        self.ladder_map = leading_pairs(&lists[0], "ladders' match types")?;
        self.races = leading_pairs(&lists[3], "civilisations")?;
        self.leaderboard_lists = Some(lists);
        Ok(())
    }

    /// `signature` is that of the client's cached copy.
    pub(super) fn answer(&self, kind: Signed, signature: Option<&str>) -> &str {
        let text = &self.signed[kind as usize];
        let is_current = !text.signature.is_empty() && signature == Some(&text.signature);
        if is_current { &text.unchanged } else { &text.whole }
    }

    pub(super) fn has_race(&self, race: i32) -> bool {
        if self.races.is_empty() {
            return (0..=RACE_ID_MAX).contains(&race);
        }
        self.races.iter().any(|known| known.0 == race)
    }

    pub(super) fn race_or_unknown(&self, race: Option<i32>) -> i32 {
        race.filter(|&race| self.has_race(race)).unwrap_or(UNKNOWN)
    }
}

impl SignedText {
    /// The JSON in `whole` must have the same shape as that in `model`.
    fn parse(whole: String, model: &str) -> Result<Self, String> {
        let (value, mut unchanged): (Value, Value) = (parse_json(&whole)?, parse_json(model)?);
        let (code, signature) = match (&value, &mut unchanged) {
            (Value::Object(_), Value::Object(_)) => (&value["result"], &value["dataSignature"]),
            (Value::Array(given), Value::Array(empty))
                if given.len() == empty.len()
                    && given[1..given.len() - 1].iter().all(Value::is_array) =>
            {
                empty[1..].fill(json!([]));
                empty[given.len() - 1] = given[given.len() - 1].clone();
                (&given[0], &given[given.len() - 1])
            }
            _ => (&Value::Null, &Value::Null),
        };
        let Some(text) = signature.as_str().filter(|_| code == 0) else {
            return Err(format!("it must have the form of {model}"));
        };
        let unchanged = if value.is_object() {
            format!(r#"{{"result":0,"dataSignature":{signature}}}"#)
        } else {
            unchanged.to_string()
        };
        Ok(Self { signature: text.to_owned(), unchanged, whole })
    }
}

fn parse_json<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| error.to_string())
}

/// Returns the first two fields of each row.
fn leading_pairs<T: DeserializeOwned>(rows: &[Value], list: &str) -> Result<Vec<T>, String> {
    let pair = |(row, number): (&Value, u32)| {
        serde_json::from_value(json!([row[0], row[1]]))
            .map_err(|error| format!("row {number} of the {list}: {error}"))
    };
    rows.iter().zip(1..).map(pair).collect()
}

fn map_pools(text: &str) -> Result<Vec<MapPool>, String> {
    type Row = (i64, String, u8, u8, u32, IgnoredAny, IgnoredAny, IgnoredAny);
    let (code, rows): (i32, Vec<Row>) = parse_json(text)?;
    if code != 0 {
        return Err("its first field, the result, must be 0".to_owned());
    }
    let mut pools = Vec::<MapPool>::new();
    for (id, map, team_count, players, match_type, ..) in rows {
        // The game looks for a file of exactly this name.
        let is_stray = |one: char| one.is_control() || one.is_whitespace() && one != ' ';
        if map.is_empty() || map.trim() != map || map.contains(is_stray) {
            return Err(format!("map {id}: the name {map:?} is empty or has stray spacing"));
        }
        let team_size = players.checked_div(team_count).filter(|size| size * team_count == players);
        let team_size = team_size
            .ok_or(format!("map {id}: {players} players cannot form {team_count} teams"))?;
        match pools.iter_mut().find(|pool| pool.match_type == match_type) {
            None => pools.push(MapPool { match_type, team_size, team_count, maps: vec![map] }),
            Some(pool) if (pool.team_size, pool.team_count) == (team_size, team_count) => {
                pool.maps.push(map)
            }
            Some(_) => {
                return Err(format!(
                    "map {id}: match type {match_type} has other teams in an earlier row"
                ));
            }
        }
    }
    Ok(pools)
}
