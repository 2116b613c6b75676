//! Notes where each vehicle last was, so that a late joiner sees its wreck there.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use muster_wire::vtgr::{Rpc, Value, base_class};

/// Vehicles beyond this number leave their wrecks where they were created.
const VEHICLES_MAX: usize = 10_000;

/// A position and a rotation.
pub type Pose = [[f64; 3]; 2];

#[derive(Default, Serialize, Deserialize)]
pub struct LastPoses(FxHashMap<i64, Pose>);

pub fn is_vehicle(class: &str) -> bool {
    matches!(class, "PlayerVehicle" | "AIAirVehicle" | "AIGroundUnit")
}

impl LastPoses {
    /// Returns the vehicle's last pose if the call is its death.
    pub fn note(&mut self, call: &Rpc) -> Option<Pose> {
        let vector = |index| call.args.get(index).and_then(Value::as_vector);
        let vehicle =
            || call.id.as_ref().filter(|_| is_vehicle(base_class(&call.class_name)))?.parse().ok();
        match &*call.method {
            "Die" => return self.0.get(&vehicle()?).copied(),
            "UpdateData" => {
                let id = vehicle()?;
                if self.0.len() < VEHICLES_MAX || self.0.contains_key(&id) {
                    self.0.insert(id, [vector(0)?, vector(3)?]);
                }
            }
            "NetInstantiate" | "NetDestroy" => {
                _ = self.0.remove(&(call.args.first()?.as_f64()? as i64))
            }
            "SyncLeaveLobby" => self.0.clear(),
            _ => {}
        }
        None
    }
}
