//! A kept-alive HTTP/1.1 connection over TLS to a port on loopback. Sending and receiving are apart, so that one thread
//! can keep several connections busy.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, TcpStream},
    sync::Arc,
    time::Duration,
};

use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned,
    crypto::ring,
    pki_types::{CertificateDer, pem::PemObject},
};

#[derive(Clone)]
pub struct Endpoint {
    pub port: u16,
    /// The name in its certificate, and the CA behind that as PEM.
    pub name: &'static str,
    pub authority: Vec<u8>,
    pub token: Option<String>,
}

pub struct Connection {
    stream: BufReader<StreamOwned<ClientConnection, TcpStream>>,
    headers: String,
}

impl Endpoint {
    #[expect(deprecated, reason = "ring is what the server uses")]
    pub fn connect(&self) -> io::Result<Connection> {
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port))?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(Duration::from_secs(60)))?;
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(&self.authority).unwrap()).unwrap();
        let config = ClientConfig::builder_with_provider(ring::default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap();
        let config = config.with_root_certificates(roots).with_no_client_auth();
        let tls = ClientConnection::new(Arc::new(config), self.name.try_into().unwrap()).unwrap();
        let token = self.token.as_ref().map(|token| format!("authorization: Bearer {token}\r\n"));
        let headers = format!("host: {}\r\n{}", self.name, token.unwrap_or_default());
        Ok(Connection { stream: BufReader::new(StreamOwned::new(tls, socket)), headers })
    }
}

impl Connection {
    pub fn call(&mut self, method: &str, path: &str, body: &str) -> String {
        self.send(method, path, body);
        self.receive()
    }

    pub fn send(&mut self, method: &str, path: &str, body: &str) {
        let json = if method == "PATCH" { "merge-patch+json" } else { "json" };
        let (headers, length) = (&self.headers, body.len());
        let request = format!(
            "{method} {path} HTTP/1.1\r\n{headers}content-type: application/{json}\r\ncontent-length: {length}\r\n\r\n{body}"
        );
        self.stream.get_mut().write_all(request.as_bytes()).unwrap();
        self.stream.get_mut().flush().unwrap();
    }

    /// The body of the next response, which must be a success.
    pub fn receive(&mut self) -> String {
        let status = self.line();
        let mut length = None;
        while let Some((name, value)) = self.line().split_once(": ") {
            if name.eq_ignore_ascii_case("content-length") {
                length = value.parse().ok();
            }
        }
        let mut body = Vec::new();
        match length {
            Some(length) => self.read(length, &mut body),
            None => while self.chunk(&mut body) > 0 {},
        }
        let body = String::from_utf8(body).unwrap();
        assert!(status.starts_with("HTTP/1.1 2"), "{status}: {body}");
        body
    }

    fn chunk(&mut self, body: &mut Vec<u8>) -> u64 {
        let length = u64::from_str_radix(&self.line(), 16).unwrap();
        self.read(length, body);
        self.line();
        length
    }

    fn read(&mut self, length: u64, body: &mut Vec<u8>) {
        (&mut self.stream).take(length).read_to_end(body).unwrap();
    }

    fn line(&mut self) -> String {
        (&mut self.stream).lines().next().expect("the server closed the connection").unwrap()
    }
}
