//! Throwaway certificates.

use base64::prelude::*;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa};

pub struct Authority(CertifiedIssuer<'static, rcgen::KeyPair>);

/// A serving certificate and its key, as PEM.
pub struct KeyPair {
    pub cert: String,
    pub key: String,
}

impl Authority {
    pub fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        Self(CertifiedIssuer::self_signed(params, rcgen::KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// The certificate as a `caBundle` holds it.
    pub fn bundle(&self) -> String {
        BASE64_STANDARD.encode(self.pem())
    }

    /// A pair for one DNS name or IP address.
    pub fn issue(&self, name: &str) -> KeyPair {
        let key = rcgen::KeyPair::generate().unwrap();
        let cert = CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &self.0).unwrap();
        KeyPair { cert: cert.pem(), key: key.serialize_pem() }
    }
}
