//! RLink's queues and ladders, where the configuration lists none.

use crate::protocols::config::QueueConfig;
use crate::protocols::rlink::catalogues::Catalogues;
use crate::protocols::rlink::settings::LadderEntry;

/// A player with no games is shown on the first ladder.
pub const LADDERS: [(i32, &str); 11] = [
    (3, "SOLO_RM_RANKED"),
    (4, "TEAM_RM_RANKED"),
    (1, "SOLO_DM_RANKED"),
    (2, "TEAM_DM_RANKED"),
    (5, "SOLO_BR_RANKED"),
    (13, "SOLO_EW_RANKED"),
    (14, "TEAM_EW_RANKED"),
    (15, "SOLO_RM_CONTROLLER_RANKED"),
    (16, "TEAM_RM_CONTROLLER_RANKED"),
    (25, "SOLO_POM_CUSTOM_RANKED"),
    (26, "TEAM_POM_CUSTOM_RANKED"),
];
/// A mode's name, the first of its four match types (1v1 to 4v4), and its solo and team ladders.
const MODES: [(&str, u32, Option<[i32; 2]>); 6] = [
    ("RM", 6, Some([3, 4])),
    ("EW", 26, Some([13, 14])),
    ("DM", 2, Some([1, 2])),
    ("RM_CONTROLLER", 66, Some([15, 16])),
    ("QUICK_A", 11, None),
    ("QUICK_B", 18, None),
];
const FREE_FOR_ALL: (u32, i32) = (10, 5);
const MAPS: [&str; 7] = [
    "Arabia.rms",
    "Arena.rms",
    "Black_Forest.rms",
    "nomad.rms",
    "megarandom.rms2",
    "Yucatan.rms",
    "Gold_Rush.rms",
];

/// A queue that is built in, or that the catalogues imply.
pub struct ImpliedQueue {
    pub match_type: u32,
    name: String,
    /// The size and the count of its teams.
    pub shape: [u8; 2],
    ladder: Option<i32>,
    maps: Vec<String>,
}

pub fn built_in_queues() -> Vec<ImpliedQueue> {
    let queue = |match_type, name, shape, ladder| ImpliedQueue {
        match_type,
        name,
        shape,
        ladder,
        maps: MAPS.map(str::to_owned).into(),
    };
    let sizes = MODES.iter().flat_map(|mode| (1..=4_u8).map(move |size| (mode, size)));
    let queues = sizes.map(|(&(mode, first, ladders), size)| {
        let ladder = ladders.map(|ladders| ladders[usize::from(size > 1)]);
        queue(first + u32::from(size) - 1, format!("{mode}_{size}V{size}"), [size, 2], ladder)
    });
    let free_for_all = queue(FREE_FOR_ALL.0, "BR_FFA".to_owned(), [1, 8], Some(FREE_FOR_ALL.1));
    queues.chain([free_for_all]).collect()
}

/// Returns a queue for each map pool. A built-in queue of the same type gives its name and ladder.
pub fn catalogue_queues(catalogues: &Catalogues) -> Vec<ImpliedQueue> {
    let built_in = built_in_queues();
    let queues = catalogues.map_pools.iter().map(|pool| {
        let known = built_in.iter().find(|queue| queue.match_type == pool.match_type);
        let listed = catalogues.ladder_map.iter().find(|row| row.1 == pool.match_type);
        ImpliedQueue {
            match_type: pool.match_type,
            name: known
                .map_or_else(|| format!("TYPE_{}", pool.match_type), |queue| queue.name.clone()),
            shape: [pool.team_size, pool.team_count],
            ladder: known.and_then(|queue| queue.ladder).or(listed.map(|row| row.0)),
            maps: pool.maps.clone(),
        }
    });
    queues.collect()
}

impl ImpliedQueue {
    pub fn config(self, ladders: &[LadderEntry]) -> QueueConfig {
        let Self { match_type: id, name, shape: [team_size, team_count], ladder, maps } = self;
        let mut names =
            LADDERS.into_iter().chain(ladders.iter().map(|entry| (entry.id, &*entry.name)));
        let ladder = names.find(|one| Some(one.0) == ladder);
        let mut table = toml::toml! { id = id name = name team_size = team_size team_count = team_count maps = maps };
        table.extend([ladder.map_or(("rated".to_owned(), false.into()), |one| {
            ("ladder".to_owned(), one.1.into())
        })]);
        table.try_into().expect("these keys make a queue")
    }
}
