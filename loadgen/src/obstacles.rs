//! Recognises refusals that come from the server's limits on one address.

/// How a refusal shows in an error, and the keys that can cause it.
const SIGNS: [(&[&str], &str); 5] = [
    (
        // Over TLS, the server hangs up before it can give the reason.
        &["Too many connections from this address", "during the TLS handshake"],
        "`limits.connections_per_address` and `limits.unauthenticated_per_address`",
    ),
    (
        &["Too many attempts", "login/platformlogin was refused"],
        "`limits.registrations_per_address_per_hour`",
    ),
    (
        &["status 429", "HTTP/1.1 429", "HTTP/1.0 429"],
        "`limits.http_requests_per_address_per_minute`",
    ),
    (&["status 503", "HTTP/1.1 503", "HTTP/1.0 503"], "`limits.connections_per_address`"),
    // The server ignores a Matrix handshake that is over the limit.
    (&["Matrix connection: Unreachable"], "`limits.connections_per_address`"),
];

/// Says what to set, if this error looks like such a refusal.
pub fn advice(error: &str) -> Option<String> {
    let (_, keys) =
        SIGNS.iter().find(|(signs, _)| signs.iter().any(|sign| error.contains(sign)))?;
    Some(format!(
        "The server may have refused players for its limits on one address. Add the generator's \
         address to its `limits.exempt_addresses`, or raise {keys}."
    ))
}
