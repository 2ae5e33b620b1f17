//! The server's TLS identity: a key pair that is supplied or self-managed, and can be replaced while the server runs.

mod authority;
mod files;
mod managed;
mod pem;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use jiff::Timestamp;
use rustls::ServerConfig;
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use self::pem::CertifiedPair;
pub use self::{
    files::{ClientCa, SuppliedPair},
    managed::Managed,
};
use crate::telemetry::Metrics;

/// Why certificates could not be loaded, issued or published.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}", .0.display())]
    Read(PathBuf, #[source] std::io::Error),
    #[error("cannot use {0}")]
    Unusable(String, #[source] pem::Error),
    #[error("cannot issue a certificate")]
    Issue(#[from] rcgen::Error),
    #[error("cannot {0}")]
    Api(String, #[source] kube::Error),
    #[error("the API server did not answer in time")]
    Timeout,
}

/// The key pair that new connections are given. Handshakes fail until there is one.
#[derive(Debug)]
pub struct Identity {
    current: ArcSwapOption<CertifiedPair>,
    expiry: prometheus_client::metrics::gauge::Gauge,
    errors: prometheus_client::metrics::counter::Counter,
}

impl Identity {
    pub fn new(metrics: &Metrics) -> Arc<Self> {
        Arc::new(Self {
            current: ArcSwapOption::empty(),
            expiry: metrics.certificate_expiry.clone(),
            errors: metrics.certificate_errors.clone(),
        })
    }

    pub fn is_loaded(&self) -> bool {
        self.current.load().is_some()
    }

    /// Serves a pair that is stored nowhere, for a server that has no cluster to keep one in.
    pub fn use_throwaway(&self, names: &[String]) -> Result<(), Error> {
        let now = Timestamp::now();
        let mut store = authority::Store::default();
        store.renew(names, now)?;
        self.serve(store.pair(now).map_err(|error| Error::Unusable("the new certificate".into(), error))?);
        Ok(())
    }

    /// Returns TLS settings that always serve the current pair. If `clients` is given, only callers whose certificates
    /// it accepts may connect.
    pub fn server_config(self: &Arc<Self>, clients: Option<Arc<dyn ClientCertVerifier>>) -> Arc<ServerConfig> {
        let builder = ServerConfig::builder_with_provider(pem::provider())
            .with_safe_default_protocol_versions()
            .expect("ring supports TLS 1.2 and 1.3");
        let builder = match clients {
            Some(verifier) => builder.with_client_cert_verifier(verifier),
            None => builder.with_no_client_auth(),
        };
        let mut config = builder.with_cert_resolver(self.clone());
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Arc::new(config)
    }

    fn serves(&self, pair: &CertifiedPair) -> bool {
        self.current.load().as_ref().is_some_and(|current| current.key.cert == pair.key.cert)
    }

    fn serve(&self, pair: CertifiedPair) {
        if !self.serves(&pair) {
            tracing::info!(expires = %pair.leaf.not_after, names = pair.leaf.names.join(","), "certificate loaded");
            self.expiry.set(pair.leaf.not_after.as_second());
            self.current.store(Some(Arc::new(pair)));
        }
    }
}

impl ResolvesServerCert for Identity {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.current.load().as_ref().map(|pair| pair.key.clone())
    }
}
