//! A TLS client that sends exactly the bytes it is given, well-formed or not.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpStream},
    sync::Arc,
    time::Duration,
};

use rustls::{
    ClientConfig, ClientConnection, ConfigBuilder, RootCertStore, StreamOwned,
    client::{Resumption, WantsClientCert},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

use crate::harness::{KeyPair, SERVICE_NAME};

pub type Connection = StreamOwned<ClientConnection, TcpStream>;

pub struct Client {
    pub address: SocketAddr,
    pub config: ClientConfig,
}

#[expect(deprecated, reason = "ring is the only provider that is built")]
fn trusting(bundle: &str) -> ConfigBuilder<ClientConfig, WantsClientCert> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(bundle.as_bytes()).flatten());
    ClientConfig::builder().with_root_certificates(roots)
}

impl Client {
    /// Trusts the CAs in the PEM text `bundle`.
    pub fn new(address: SocketAddr, bundle: &str) -> Self {
        let mut config = trusting(bundle).with_no_client_auth();
        config.resumption = Resumption::disabled();
        Self { address, config }
    }

    pub fn presenting(address: SocketAddr, bundle: &str, pair: &KeyPair) -> Self {
        let chain = vec![CertificateDer::from_pem_slice(pair.cert.as_bytes()).unwrap()];
        let key = PrivateKeyDer::from_pem_slice(pair.key.as_bytes()).unwrap();
        Self { address, config: trusting(bundle).with_client_auth_cert(chain, key).unwrap() }
    }

    pub fn connect(&self) -> io::Result<Connection> {
        let mut socket = TcpStream::connect(self.address)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(Duration::from_secs(120)))?;
        let mut tls = ClientConnection::new(Arc::new(self.config.clone()), SERVICE_NAME.try_into().unwrap()).unwrap();
        tls.complete_io(&mut socket)?;
        Ok(StreamOwned::new(tls, socket))
    }

    /// Whether a new connection is given this PEM certificate.
    pub fn is_served(&self, certificate: &str) -> Result<(), String> {
        let wanted = CertificateDer::from_pem_slice(certificate.as_bytes()).map_err(|error| error.to_string())?;
        let connection = self.connect().map_err(|error| error.to_string())?;
        let same = connection.conn.peer_certificates().unwrap()[0] == wanted;
        if same { Ok(()) } else { Err("another certificate is served".into()) }
    }

    pub fn post(&self, path: &str, body: impl AsRef<[u8]>) -> io::Result<Answer> {
        post(&mut self.connect()?, path, body.as_ref())
    }
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

pub fn head(path: &str, length: usize) -> String {
    format!(
        "POST {path} HTTP/1.1\r\nhost: webhook\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n\r\n"
    )
}

pub fn post(connection: &mut Connection, path: &str, body: &[u8]) -> io::Result<Answer> {
    connection.write_all(head(path, body.len()).as_bytes())?;
    connection.write_all(body)?;
    answer(connection)
}

pub fn answer(connection: &mut Connection) -> io::Result<Answer> {
    let mut reader = BufReader::new(connection);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if reader.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let head = head.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap_or(0);
    let mut body = String::new();
    reader.take(length).read_to_string(&mut body)?;
    Ok(Answer { status: head[9..12].parse().unwrap(), head, body })
}
