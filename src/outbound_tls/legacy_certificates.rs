//! Verifies the certificates that PostgreSQL's manual teaches people to make, which rustls refuses:
//! those of X.509 version 1, those that are their own root, and those with only a common name.

use rustls::CertificateError;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use x509_parser::oid_registry::{OID_PKCS1_SHA1WITHRSA, OID_SHA1_WITH_RSA};
use x509_parser::prelude::{FromDer, GeneralName, ParsedExtension, X509Certificate, X509Version};

const CHAIN_MAX: usize = 8;

type Verdict<T = ()> = Result<T, CertificateError>;

pub fn parse<'a>(der: &'a CertificateDer) -> Verdict<X509Certificate<'a>> {
    X509Certificate::from_der(der).map(|(_, own)| own).or(Err(CertificateError::BadEncoding))
}

/// `chain` holds the intermediates, the issuer of `own` first.
pub fn verify(
    own: &CertificateDer,
    chain: &[CertificateDer],
    roots: &[CertificateDer],
    name: Option<&ServerName>,
    now: UnixTime,
) -> Verdict {
    let parsed = parse(own)?;
    check_usable(&parsed, now)?;
    if !roots.contains(own) {
        check_signed(parsed.clone(), chain, roots, now)?;
    }
    match name {
        Some(name) if !names(&parsed, name) => Err(CertificateError::NotValidForName),
        _ => Ok(()),
    }
}

fn check_signed<'a>(
    mut subject: X509Certificate<'a>,
    chain: &'a [CertificateDer],
    roots: &[CertificateDer],
    now: UnixTime,
) -> Verdict {
    for depth in 0..CHAIN_MAX {
        let has_issued = |issuer: &X509Certificate| {
            issuer.subject().as_raw() == subject.issuer().as_raw()
                && ![OID_PKCS1_SHA1WITHRSA, OID_SHA1_WITH_RSA]
                    .contains(&subject.signature_algorithm.algorithm)
                && check_usable(issuer, now).is_ok()
                && subject.verify_signature(Some(issuer.public_key())).is_ok()
        };
        // A root of version 1 has no way to say that it is one.
        let is_root =
            |root: &X509Certificate| root.version() == X509Version::V1 || may_issue(root, depth);
        if roots.iter().flat_map(parse).any(|root| has_issued(&root) && is_root(&root)) {
            return Ok(());
        }
        let issuer = chain.get(depth).map(parse).transpose()?;
        let issuer = issuer.filter(|issuer| has_issued(issuer) && may_issue(issuer, depth));
        subject = issuer.ok_or(CertificateError::UnknownIssuer)?;
    }
    Err(CertificateError::UnknownIssuer)
}

/// `depth` counts the intermediates below the issuer.
fn may_issue(issuer: &X509Certificate, depth: usize) -> bool {
    let (Ok(Some(constraints)), Ok(usage)) = (issuer.basic_constraints(), issuer.key_usage())
    else {
        return false;
    };
    constraints.value.ca
        && constraints.value.path_len_constraint.is_none_or(|length| depth <= length as usize)
        && usage.is_none_or(|usage| usage.value.key_cert_sign())
}

/// Refuses any restriction that this file does not enforce, so that it is no way around rustls.
fn check_usable(certificate: &X509Certificate, now: UnixTime) -> Verdict {
    let (validity, now) = (certificate.validity(), now.as_secs() as i64);
    if now < validity.not_before.timestamp() {
        return Err(CertificateError::NotValidYet);
    } else if now > validity.not_after.timestamp() {
        return Err(CertificateError::Expired);
    }
    certificate.extensions().iter().try_for_each(|extension| match extension.parsed_extension() {
        ParsedExtension::ExtendedKeyUsage(usage) if !usage.server_auth => {
            Err(CertificateError::InvalidPurpose)
        }
        ParsedExtension::BasicConstraints(_)
        | ParsedExtension::ExtendedKeyUsage(_)
        | ParsedExtension::KeyUsage(_)
        | ParsedExtension::SubjectAlternativeName(_) => Ok(()),
        ParsedExtension::ParseError { .. } => Err(CertificateError::BadEncoding),
        other if extension.critical || matches!(other, ParsedExtension::NameConstraints(_)) => {
            Err(CertificateError::UnhandledCriticalExtension)
        }
        _ => Ok(()),
    })
}

/// As in libpq, the common name counts only if no alternative name is of the host's kind.
fn names(certificate: &X509Certificate, host: &ServerName) -> bool {
    let Ok(alternatives) = certificate.subject_alternative_name() else { return false };
    let (text, mut has_kind) = (host.to_str(), false);
    for alternative in alternatives.iter().flat_map(|all| &all.value.general_names) {
        match (alternative, host) {
            (GeneralName::DNSName(pattern), _) if covers(pattern, &text) => return true,
            (GeneralName::IPAddress(bytes), ServerName::IpAddress(own)) => {
                let is_same = match std::net::IpAddr::from(*own) {
                    std::net::IpAddr::V4(own) => own.octets() == **bytes,
                    std::net::IpAddr::V6(own) => own.octets() == **bytes,
                };
                if is_same {
                    return true;
                }
                has_kind = true;
            }
            (GeneralName::DNSName(_), ServerName::DnsName(_)) => has_kind = true,
            _ => {}
        }
    }
    let common = certificate.subject().iter_common_name().next();
    !has_kind && common.and_then(|name| name.as_str().ok()).is_some_and(|name| covers(name, &text))
}

/// A leading `*` stands for exactly one label.
fn covers(pattern: &str, host: &str) -> bool {
    match pattern.strip_prefix("*.").zip(host.split_once('.')) {
        Some((domain, (_, rest))) => domain.eq_ignore_ascii_case(rest),
        None => pattern.eq_ignore_ascii_case(host),
    }
}
