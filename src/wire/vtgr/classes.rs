//! Maps the aliases of VTOL VR's classes to one name.

/// The class that an alias stands for. Any other name is returned as it is.
pub fn base_class(name: &str) -> &str {
    match name {
        "F45A" | "FA26B" | "AV42" | "AH94" | "T55" | "EF24" | "Aircraft" => "PlayerVehicle",
        "MALD" | "Missile" => "MissileEntity",
        "NuclearOptionLobby" => "VTOLLobby",
        _ => name,
    }
}
