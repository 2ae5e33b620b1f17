//! Certificates that someone else supplies as files.
//!
//! The files are read again by path on a timer. A Secret volume changes by swapping a symlink above them, which a
//! watch on the files themselves would miss.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{RootCertStore, ServerConfig};

use super::pem::{Certificate, CertifiedPair};
use super::{Error, Identity, pem};
use crate::telemetry::logs::LastFailure;

const POLL: Duration = Duration::from_secs(2);

/// Reads a text file as UTF-8, without the byte order mark that some editors write.
fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let bytes = std::fs::read(path).map_err(|error| Error::Read(path.to_owned(), error))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned().into_bytes())
}

/// Calls `reload` for ever. When it fails, whatever it last loaded stays in use.
async fn poll(identity: &Identity, mut reload: impl FnMut() -> Result<(), Error>) {
    let mut failure = LastFailure::default();
    loop {
        tokio::time::sleep(POLL).await;
        match reload() {
            Ok(()) => {
                failure.clear();
            }
            Err(error) => {
                identity.errors.inc();
                if let Some(error) = failure.record(&error) {
                    tracing::warn!(error, "keeping the last good certificate");
                }
            }
        }
    }
}

/// The paths of a certificate chain and its key.
pub struct SuppliedPair {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl SuppliedPair {
    /// Serves what the files hold now, if that is a usable pair.
    pub fn load(&self, identity: &Identity) -> Result<(), Error> {
        let pair =
            CertifiedPair::parse(&read(&self.certificate)?, &read(&self.key)?, Timestamp::now()).map_err(|error| {
                Error::Unusable(format!("{} with {}", self.certificate.display(), self.key.display()), error)
            })?;
        identity.serve(pair);
        Ok(())
    }

    /// Loads the files again on a timer, for ever.
    pub async fn follow(self, identity: Arc<Identity>) {
        poll(&identity, || self.load(&identity)).await;
    }
}

/// A file of the authorities whose certificates callers must present.
pub struct ClientCa {
    path: PathBuf,
    loaded: Vec<u8>,
    pub verifier: Arc<dyn ClientCertVerifier>,
}

impl ClientCa {
    pub fn load(path: &Path) -> Result<Self, Error> {
        let loaded = read(path)?;
        let verifier = verifier(&loaded).map_err(|error| Error::Unusable(path.display().to_string(), error))?;
        Ok(Self { path: path.to_owned(), loaded, verifier })
    }

    /// Hands `apply` new TLS settings whenever the file changes.
    pub async fn follow(mut self, identity: Arc<Identity>, apply: impl Fn(Arc<ServerConfig>)) {
        let reload = || {
            if read(&self.path)? != self.loaded {
                self = Self::load(&self.path)?;
                apply(identity.server_config(Some(self.verifier.clone())));
                tracing::info!("client CA loaded");
            }
            Ok(())
        };
        poll(&identity, reload).await;
    }
}

fn verifier(pem: &[u8]) -> Result<Arc<dyn ClientCertVerifier>, pem::Error> {
    let mut roots = RootCertStore::empty();
    for certificate in Certificate::all(pem)? {
        roots.add(certificate.der)?;
    }
    Ok(WebPkiClientVerifier::builder_with_provider(Arc::new(roots), pem::provider()).build()?)
}
