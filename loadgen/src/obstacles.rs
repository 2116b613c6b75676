//! Recognises errors that say nothing of the server's capacity: its limits on one address, and the
//! generator's own limits.

use rustix::io::Errno;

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
    // The server ignores a Matrix handshake that is over the limit, just as a firewall would.
    (
        &["Matrix connection: Unreachable"],
        "`limits.connections_per_address`. If no player reached Matrix, check its UDP port and the firewall",
    ),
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

/// Whether the error shows that the generator's host ran out of descriptors, ports or buffers.
pub fn is_local_shortage(error: &str) -> bool {
    let shortages = [Errno::MFILE, Errno::NFILE, Errno::ADDRNOTAVAIL, Errno::NOBUFS];
    shortages.iter().any(|shortage| error.contains(&shortage.to_string()))
}
