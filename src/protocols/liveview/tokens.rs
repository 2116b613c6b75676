//! Encodes a viewer's token as a JWT, since the viewer reads its claims.
//!
//! Its last part is not a signature but a secret pass, and only that is trusted. So there is no
//! signing key, and a token can be revoked.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use muster_model::{JsonObject, Secret, Spectator, Timestamp};

const RENEWAL_WINDOW: Duration = Duration::from_hours(4 * 24);
const TOKEN_BYTES_MAX: usize = 2048;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Token {
    pub pass: Secret,
    pub expires_at: Timestamp,
    scopes: Value,
}

fn scopes(spectator: &Spectator) -> Value {
    ["alpha_access"].into_iter().chain(spectator.is_admin().then_some("admin")).collect()
}

pub fn describe(spectator: &Spectator) -> Value {
    let person = &spectator.person;
    json!({
        "id": person.uuid, "username": person.name, "authType": "muster",
        "scopes": scopes(spectator), "pfpUrl": "",
    })
}

pub fn write(holder: &Spectator, pass: &Secret, now: Timestamp, expires_at: Timestamp) -> String {
    let mut claims = describe(holder);
    (claims["iat"], claims["exp"]) = (now.0.into(), expires_at.0.into());
    let [header, claims] = [json!({ "alg": "HS256", "typ": "JWT" }), claims]
        .map(|part| URL_SAFE_NO_PAD.encode(part.to_string()));
    format!("{header}.{claims}.{}", pass.text())
}

impl Token {
    /// Text that is no JWT is taken whole, as a guest's key.
    pub fn read(text: &str) -> Self {
        let text = &text[..text.floor_char_boundary(TOKEN_BYTES_MAX)];
        let parts = text.split_once('.').and_then(|(_, rest)| rest.split_once('.'));
        let jwt = parts.and_then(|(claims, pass)| {
            let claims = URL_SAFE_NO_PAD.decode(claims).ok()?;
            Some((serde_json::from_slice::<JsonObject>(&claims).ok()?, pass))
        });
        let (claims, pass) = jwt.unwrap_or((JsonObject::default(), text));
        let expires_at = claims.get("exp").map_or(Timestamp::NEVER, Timestamp);
        let scopes = json!(claims.get::<Vec<String>>("scopes"));
        Self { pass: Secret::new(pass), expires_at, scopes }
    }

    pub fn is_ending(&self, now: Timestamp) -> bool {
        self.expires_at < now + RENEWAL_WINDOW
    }

    pub fn has_scopes_of(&self, holder: &Spectator) -> bool {
        self.scopes == scopes(holder)
    }
}
