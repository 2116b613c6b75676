//! The RPCs that the server makes itself.

use muster_wire::vtgr::{Rpc, Value};

pub fn rpc(
    class: &str,
    method: &str,
    id: Option<&str>,
    args: impl IntoIterator<Item = serde_json::Value>,
) -> Rpc {
    Rpc {
        class_name: class.to_owned(),
        method: method.to_owned(),
        args: args.into_iter().map(Value::from).collect(),
        id: id.map(str::to_owned),
        timestamp: None,
    }
}

pub fn json_text(rpc: &Rpc) -> String {
    serde_json::to_string(rpc).expect("every key is a string")
}

pub fn create_lobby(lobby: &str) -> Rpc {
    rpc("Application", "CreateLobby", None, [serde_json::Value::from(lobby)])
}

pub fn close_lobby(lobby: &str) -> Rpc {
    rpc("VTOLLobby", "CloseLobby", Some(lobby), [])
}

pub fn client_call(
    viewer: &str,
    method: &str,
    args: impl IntoIterator<Item = serde_json::Value>,
) -> String {
    json_text(&rpc("Client", method, Some(viewer), args))
}

pub fn error_call(viewer: &str, message: &str) -> String {
    client_call(viewer, "error", [message.into()])
}
