//! The contents of the self-managed Secret, and when each part is replaced. Nothing here does I/O or reads a clock.
//!
//! | Key | Holds |
//! |---|---|
//! | `format` | `1`. A Secret with any other value, or with a certificate and no value, is served but never written |
//! | `ca.crt` | Every CA that the API server should trust, the signing one first |
//! | `ca.key` | The signing CA's key |
//! | `tls.crt`, `tls.key` | The serving pair |

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::ByteString;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};

use super::pem;
use super::pem::{Certificate, CertifiedPair};

const FORMAT: &[u8] = b"1";
const CA_LIFE: SignedDuration = SignedDuration::from_hours(5 * 365 * 24);
const SERVING_LIFE: SignedDuration = SignedDuration::from_hours(90 * 24);
/// Certificates start this long before they are made, for API servers whose clocks run behind ours.
const BACKDATE: SignedDuration = SignedDuration::from_hours(1);
/// How long a replaced CA stays trusted. It is ample for every replica to stop serving the certificate that CA signed.
const OVERLAP: SignedDuration = SignedDuration::from_hours(1);

/// A Secret's data.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Store(pub BTreeMap<String, ByteString>);

impl Store {
    fn get(&self, key: &str) -> &[u8] {
        self.0.get(key).map_or(&[], |value| &value.0)
    }

    fn set(&mut self, key: &str, value: impl Into<Vec<u8>>) {
        self.0.insert(key.to_owned(), ByteString(value.into()));
    }

    /// Whether we may write the Secret, which we may if it is empty or in the format of this release.
    pub fn is_ours(&self) -> bool {
        self.get("format") == FORMAT || self.0.values().all(|value| value.0.is_empty())
    }

    /// Returns the CAs that belong in the webhook configurations' `caBundle`.
    pub fn bundle(&self) -> &[u8] {
        self.get("ca.crt")
    }

    /// Returns the serving certificate and its key, or why they cannot be used at `now`.
    pub fn pair(&self, now: Timestamp) -> Result<CertifiedPair, pem::Error> {
        CertifiedPair::parse(self.get("tls.crt"), self.get("tls.key"), now)
    }

    /// Takes over the CAs of a published bundle if the Secret has none, so that replicas which still serve a pair from
    /// a deleted Secret stay trusted.
    pub fn inherit(&mut self, published: &[u8]) {
        if Certificate::all(self.bundle()).is_err() {
            self.set("ca.crt", published);
        }
    }

    /// Replaces whatever is missing, damaged or due, and makes the serving certificate cover `names`.
    pub fn renew(&mut self, names: &[String], now: Timestamp) -> Result<(), rcgen::Error> {
        self.set("format", FORMAT);
        let ca = CertifiedPair::parse(self.bundle(), self.get("ca.key"), now).ok().filter(|ca| !ca.leaf.is_due(now));
        if ca.is_none() {
            self.add_ca(now)?;
        }
        let is_signed_by_ca = |leaf: &Certificate| ca.as_ref().is_some_and(|ca| ca.leaf.subject == leaf.issuer);
        let current = self.pair(now).ok().map(|pair| pair.leaf);
        match current.filter(|leaf| !leaf.is_due(now) && is_signed_by_ca(leaf)) {
            None => self.issue(names.to_vec(), now),
            Some(leaf) if names.iter().all(|name| leaf.names.contains(name)) => Ok(()),
            // Names are only added, or replicas with different flags would replace each other's certificates for ever.
            Some(leaf) => self.issue([&leaf.names, names].concat(), now),
        }
    }

    /// Stops trusting earlier CAs once the signing one is old enough.
    pub fn retire_old_cas(&mut self, now: Timestamp) {
        let cas = Certificate::all(self.bundle()).unwrap_or_default();
        let Some((signer, earlier)) = cas.split_first() else { return };
        if !earlier.is_empty() && now.duration_since(signer.not_before) > BACKDATE + OVERLAP {
            self.set("ca.crt", signer.to_pem());
        }
    }

    /// Creates a signing CA, and puts it before the earlier CAs that have not expired.
    fn add_ca(&mut self, now: Timestamp) -> Result<(), rcgen::Error> {
        let key = KeyPair::generate()?;
        // Each CA gets a unique name, because a serving certificate is matched with its CA by that name.
        let id: String = key.public_key_raw().iter().rev().take(8).map(|byte| format!("{byte:02x}")).collect();
        let mut params = params(&format!("flavorguard CA {id}"), Vec::new(), CA_LIFE, now)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let mut bundle = params.self_signed(&key)?.pem();
        let earlier = Certificate::all(self.bundle()).unwrap_or_default();
        bundle.extend(earlier.iter().filter(|ca| ca.not_after > now).map(Certificate::to_pem));
        self.set("ca.crt", bundle);
        self.set("ca.key", key.serialize_pem());
        Ok(())
    }

    fn issue(&mut self, mut names: Vec<String>, now: Timestamp) -> Result<(), rcgen::Error> {
        names.sort();
        names.dedup();
        let ca_key = KeyPair::from_pem(&String::from_utf8_lossy(self.get("ca.key")))?;
        let issuer = Issuer::from_ca_cert_pem(&String::from_utf8_lossy(self.bundle()), ca_key)?;
        let mut params = params("flavorguard", names, SERVING_LIFE, now)?;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        self.set("tls.crt", params.signed_by(&key, &issuer)?.pem());
        self.set("tls.key", key.serialize_pem());
        Ok(())
    }
}

fn params(
    subject: &str,
    names: Vec<String>,
    life: SignedDuration,
    now: Timestamp,
) -> Result<CertificateParams, rcgen::Error> {
    let time = |at: Timestamp| time::OffsetDateTime::from_unix_timestamp(at.as_second()).or(Err(rcgen::Error::Time));
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, subject);
    params.not_before = time(now - BACKDATE)?;
    params.not_after = time(now + life)?;
    Ok(params)
}
