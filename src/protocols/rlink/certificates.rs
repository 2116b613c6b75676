//! Makes and renews the certificates for the host names of Age of Empires II.
//!
//! Players must trust the root, so it is limited to the game's domains: a stolen key could not be
//! used against any other site. With `rlink.single_certificate` it has no such limit.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, anyhow};
use crossbeam_channel::{RecvTimeoutError, bounded};
use rcgen::{
    BasicConstraints, CertificateParams, CidrSubnet, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, GeneralSubtree, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    NameConstraints,
};

use crate::protocols::private_file::write_private;
use crate::protocols::registration::{Certificate, Task};
use muster_engine::{TlsIdentity, spawn_essential};

const DOMAINS: [&str; 3] = ["reliclink.com", "worldsedgelink.com", "ageofempires.com"];
const NAMES: [&str; 3] = ["aoe-api.reliclink.com", "*.worldsedgelink.com", "*.ageofempires.com"];
/// The launcher finds the root by this, to remove it from a player's machine again.
const ORGANISATION: &str = "github.com/luskaner/ageLANServer";
const DAY: Duration = Duration::from_hours(24);
const ROOT_DAYS: u32 = 3653;
const LEAF_DAYS: u32 = 365;
const RENEWAL_DAYS: u32 = 30;
const REVIEW_PERIOD: Duration = Duration::from_hours(1);

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Root,
    Leaf,
    /// One certificate that is both root and leaf.
    Single,
}

/// Both in PEM. On disk they share one file, so that they are replaced together.
pub struct Pair {
    pub certificate: String,
    pub key: String,
}

impl Kind {
    fn path(self, data_dir: &Path) -> PathBuf {
        data_dir.join(match self {
            Self::Root => "rlink-root.pem",
            Self::Leaf => "rlink-leaf.pem",
            Self::Single => "rlink-single.pem",
        })
    }

    fn parameters(self, now: SystemTime) -> anyhow::Result<CertificateParams> {
        let names = NAMES.iter().filter(|_| self != Self::Root).map(|&name| name.to_owned());
        let mut parameters = CertificateParams::new(Vec::from_iter(names))?;
        parameters.distinguished_name = DistinguishedName::new();
        parameters.distinguished_name.push(DnType::OrganizationName, ORGANISATION);
        let role = if self == Self::Leaf { "server" } else { "root" };
        let name = format!("ageLANServer Muster {role}");
        parameters.distinguished_name.push(DnType::CommonName, name);
        // A day early, for players whose clocks are behind.
        parameters.not_before = (now - DAY).into();
        parameters.not_after =
            (now + DAY * if self == Self::Root { ROOT_DAYS } else { LEAF_DAYS }).into();
        parameters.extended_key_usages =
            vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        parameters.key_usages =
            vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyEncipherment];
        parameters.use_authority_key_identifier_extension = self == Self::Leaf;
        parameters.is_ca = IsCa::ExplicitNoCa;
        if self != Self::Leaf {
            parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            parameters.key_usages.push(KeyUsagePurpose::KeyCertSign);
        }
        let permitted = DOMAINS.map(|domain| GeneralSubtree::DnsName(domain.to_owned()));
        let every_address = [CidrSubnet::V4([0; 4], [0; 4]), CidrSubnet::V6([0; 16], [0; 16])];
        parameters.name_constraints = (self == Self::Root).then(|| NameConstraints {
            permitted_subtrees: permitted.into(),
            excluded_subtrees: every_address.map(GeneralSubtree::IpAddress).into(),
        });
        Ok(parameters)
    }

    /// With no `root`, the certificate is self-signed.
    fn issue(self, root: Option<&Pair>, now: SystemTime) -> anyhow::Result<Pair> {
        let key = KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, rcgen::RsaKeySize::_2048)?;
        let parameters = self.parameters(now)?;
        let certificate = match root {
            Some(root) => parameters.signed_by(
                &key,
                &Issuer::from_ca_cert_pem(&root.certificate, KeyPair::from_pem(&root.key)?)?,
            )?,
            None => parameters.self_signed(&key)?,
        };
        Ok(Pair { certificate: certificate.pem(), key: key.serialize_pem() })
    }

    /// Loads the certificate, or issues one if it is missing, nearly expired, or not from this
    /// root.
    fn load_or_renew(
        self,
        data_dir: &Path,
        root: Option<&Pair>,
        now: SystemTime,
    ) -> anyhow::Result<Pair> {
        let path = self.path(data_dir);
        if path.exists() {
            let pair = Pair::read(&path)?;
            let lasts = pair.lasts(root.unwrap_or(&pair), now);
            if lasts.with_context(|| format!("cannot use {}", path.display()))? {
                return Ok(pair);
            }
        }
        let pair = self.issue(root, now)?;
        write_private(&path, &format!("{}{}", pair.certificate, pair.key))?;
        tracing::info!("made a certificate for RLink: {}", path.display());
        Ok(pair)
    }
}

impl Pair {
    fn read(path: &Path) -> anyhow::Result<Self> {
        let text = std::fs::read_to_string(path)
            .with_context(|| format!("cannot read {}", path.display()))?;
        let start = text.find("-----BEGIN PRIVATE KEY");
        let start = start.with_context(|| format!("{} holds no key", path.display()))?;
        Ok(Self { certificate: text[..start].to_owned(), key: text[start..].to_owned() })
    }

    fn lasts(&self, root: &Self, now: SystemTime) -> anyhow::Result<bool> {
        let [certificate, root] =
            [self, root].map(|pair| x509_parser::pem::parse_x509_pem(pair.certificate.as_bytes()));
        let (certificate, root) = (certificate?.1, root?.1);
        let (certificate, root) = (certificate.parse_x509()?, root.parse_x509()?);
        Ok(certificate.validity().not_after.to_datetime() > now + DAY * RENEWAL_DAYS
            && certificate.verify_signature(Some(root.public_key())).is_ok())
    }
}

pub fn load_certificate(
    data_dir: &Path,
    is_single: bool,
    now: SystemTime,
) -> anyhow::Result<Certificate> {
    let root =
        if is_single { Kind::Single } else { Kind::Root }.load_or_renew(data_dir, None, now)?;
    let leaf =
        (!is_single).then(|| Kind::Leaf.load_or_renew(data_dir, Some(&root), now)).transpose()?;
    let Pair { certificate, key } = leaf.as_ref().unwrap_or(&root);
    let identity = TlsIdentity::from_pem(certificate.as_bytes(), key.as_bytes())
        .map_err(|problem| anyhow!(problem))?;
    Ok(Certificate { identity, root: root.certificate })
}

/// Only the leaf is renewed while the server runs, since players must install a new root.
pub fn keep_renewing(identity: TlsIdentity, data_dir: &Path) -> std::io::Result<Task> {
    let ((stop, stopped), data_dir) = (bounded::<()>(0), data_dir.to_owned());
    let renew = move || {
        let root = Pair::read(&Kind::Root.path(&data_dir))?;
        let leaf = Kind::Leaf.load_or_renew(&data_dir, Some(&root), SystemTime::now())?;
        let renewed = TlsIdentity::from_pem(leaf.certificate.as_bytes(), leaf.key.as_bytes());
        renewed.map(|renewed| identity.replace(&renewed)).map_err(|problem| anyhow!(problem))
    };
    spawn_essential("certificates".to_owned(), move || {
        while stopped.recv_timeout(REVIEW_PERIOD) == Err(RecvTimeoutError::Timeout) {
            renew().unwrap_or_else(|error| {
                tracing::error!("cannot renew RLink's certificate: {error:#}")
            });
        }
    })?;
    Ok(Box::new(stop))
}

/// Writes a certificate and key that players who trust this server's root will accept from a relay.
pub fn export_relay_certificate(
    data_dir: &Path,
    is_single: bool,
    directory: &Path,
) -> anyhow::Result<[PathBuf; 2]> {
    let root = Pair::read(&if is_single { Kind::Single } else { Kind::Root }.path(data_dir))
        .context("start the server once first, or see --data-dir")?;
    let pair = if is_single { root } else { Kind::Leaf.issue(Some(&root), SystemTime::now())? };
    std::fs::create_dir_all(directory)
        .with_context(|| format!("cannot create {}", directory.display()))?;
    let paths = ["relay-certificate.pem", "relay-key.pem"].map(|name| directory.join(name));
    write_private(&paths[0], &pair.certificate)?;
    write_private(&paths[1], &pair.key)?;
    Ok(paths)
}
