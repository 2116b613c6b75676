//! `If-None-Match` and `Accept-Encoding` (RFC 9110, sections 13.1.2 and 12.5.3).

use super::request::Head;

/// Which versions of a file the client has cached, and whether it accepts gzip.
#[derive(Clone, Debug, Default)]
pub struct Negotiation {
    pub accepts_gzip: bool,
    cached_tags: String,
}

impl Negotiation {
    pub fn of(head: &Head) -> Self {
        Self {
            accepts_gzip: head.header("accept-encoding").is_some_and(accepts_gzip),
            cached_tags: head.header("if-none-match").unwrap_or_default().to_owned(),
        }
    }

    /// Uses the weak comparison of entity tags.
    pub fn has_cached(&self, etag: &str) -> bool {
        let mut tags = self.cached_tags.split(',').map(|tag| tag.trim().trim_start_matches("W/"));
        tags.any(|tag| tag == "*" || tag == etag.trim_start_matches("W/"))
    }
}

fn accepts_gzip(header: &str) -> bool {
    let weight_of = |wanted: &str| {
        header.split(',').find_map(|entry| {
            let (coding, parameter) = entry.split_once(';').unwrap_or((entry, "q=1"));
            let weight = parameter.split_once('=')?.1.trim().parse::<f32>().ok();
            weight.filter(|_| coding.trim().eq_ignore_ascii_case(wanted))
        })
    };
    weight_of("gzip").or(weight_of("*")).is_some_and(|weight| weight > 0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gzip_is_used_only_if_its_weight_is_above_zero() {
        for header in ["gzip", "br, GZIP ;q=0.5", "*", "identity;q=0, gzip"] {
            assert!(accepts_gzip(header), "{header}");
        }
        for header in ["", "br", "gzip;q=0", "*, gzip; q=0.000", "gzipped", "gzip;q=x"] {
            assert!(!accepts_gzip(header), "{header}");
        }
    }
}
