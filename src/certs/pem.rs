//! Reading certificates and key pairs from PEM text.

use std::net::IpAddr;
use std::sync::Arc;

use jiff::Timestamp;
use pem::{EncodeConfig, LineEnding, Pem};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use x509_parser::prelude::{ASN1Time, GeneralName};

/// Returns the cryptography for every TLS connection that we accept.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but the alternative is a large C build")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// What is wrong with some PEM text. No variant quotes the text, which may be a key.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no complete PEM certificate found")]
    NoCertificate,
    #[error("no complete, unencrypted PEM private key found")]
    NoKey,
    #[error("the key does not belong to the certificate")]
    Mismatch,
    #[error("the certificate expired at {0}")]
    Expired(Timestamp),
    #[error(transparent)]
    Tls(#[from] rustls::Error),
    #[error(transparent)]
    Verifier(#[from] rustls::server::VerifierBuilderError),
}

/// The parts of a certificate that renewal depends on.
#[derive(Clone, Debug)]
pub struct Certificate {
    pub der: CertificateDer<'static>,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
    pub names: Vec<String>,
    pub subject: Vec<u8>,
    pub issuer: Vec<u8>,
}

impl Certificate {
    /// Returns every certificate in `pem`, of which there must be at least one.
    pub fn all(pem: &[u8]) -> Result<Vec<Self>, Error> {
        let all: Option<Vec<_>> = CertificateDer::pem_slice_iter(pem).map(|der| Self::from_der(der.ok()?)).collect();
        all.filter(|all| !all.is_empty()).ok_or(Error::NoCertificate)
    }

    fn from_der(der: CertificateDer<'static>) -> Option<Self> {
        let (_, parsed) = x509_parser::parse_x509_certificate(&der).ok()?;
        // The year 9999, which means "never", ends later than a `Timestamp` can.
        let time = |time: ASN1Time| Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX);
        let names = parsed.subject_alternative_name().ok()?.into_iter().flat_map(|names| &names.value.general_names);
        Some(Self {
            not_before: time(parsed.validity().not_before),
            not_after: time(parsed.validity().not_after),
            names: names.filter_map(host).collect(),
            subject: parsed.subject().as_raw().to_vec(),
            issuer: parsed.issuer().as_raw().to_vec(),
            der: der.clone(),
        })
    }

    pub fn to_pem(&self) -> String {
        let block = Pem::new("CERTIFICATE", self.der.to_vec());
        pem::encode_config(&block, EncodeConfig::new().set_line_ending(LineEnding::LF))
    }

    /// Whether two thirds of its life have passed, which leaves the last third to notice a failing renewal.
    pub fn is_due(&self, now: Timestamp) -> bool {
        self.not_after.duration_since(now) < self.not_after.duration_since(self.not_before) / 3
    }
}

/// Returns a subject alternative name as text, if it is a DNS name or an IP address.
fn host(name: &GeneralName<'_>) -> Option<String> {
    match *name {
        GeneralName::DNSName(name) => Some(name.to_owned()),
        GeneralName::IPAddress(bytes) => {
            let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
            Some(v4.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()?.to_string())
        }
        _ => None,
    }
}

/// An unexpired certificate chain with the key that belongs to it.
#[derive(Debug)]
pub struct CertifiedPair {
    pub key: Arc<CertifiedKey>,
    pub leaf: Certificate,
}

impl CertifiedPair {
    pub fn parse(chain: &[u8], key: &[u8], now: Timestamp) -> Result<Self, Error> {
        let chain = Certificate::all(chain)?;
        let leaf = chain.first().cloned().ok_or(Error::NoCertificate)?;
        if leaf.not_after < now {
            return Err(Error::Expired(leaf.not_after));
        }
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| Error::NoKey)?;
        let chain = chain.into_iter().map(|certificate| certificate.der).collect();
        match CertifiedKey::from_der(chain, key, &provider()) {
            Ok(key) => Ok(Self { key: Arc::new(key), leaf }),
            Err(rustls::Error::InconsistentKeys(_)) => Err(Error::Mismatch),
            Err(error) => Err(error.into()),
        }
    }
}
