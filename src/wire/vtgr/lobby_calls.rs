//! Where the calls of `VTOLLobby` hold what the server reads.

/// The places of `UpdateLobbyInfo`'s arguments.
pub mod lobby_info {
    pub const NAME: usize = 0;
    pub const MISSION: usize = 1;
    pub const PLAYER_COUNT: usize = 2;
    pub const IS_PRIVATE: usize = 4;
    pub const IS_CONNECTED: usize = 5;
    pub const PLAYERS: usize = 6;
    pub const AUTO_JOIN_KEY: usize = 10;
}

/// The keys of a recording's `info`, each with the method and the argument that give its text.
pub const INFO_SOURCES: [(&str, &str, usize); 8] = [
    ("missionName", "UpdateMissionInfo", 0),
    ("missionId", "UpdateMissionInfo", 1),
    ("campaignId", "UpdateMissionInfo", 2),
    ("workshopId", "UpdateMissionInfo", 3),
    ("map", "UpdateMissionInfo", 4),
    ("lobbyName", "UpdateLobbyInfo", 0),
    ("hostId", "UpdateLobbyInfo", 7),
    ("hostName", "UpdateLobbyInfo", 8),
];
