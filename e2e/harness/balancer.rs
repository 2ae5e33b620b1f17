//! Stands in for a Service: each new connection goes to the next ready replica, and stays there.

use std::{
    io::{self, Read, Write},
    net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

#[derive(Clone, Copy)]
pub struct Endpoint {
    pub https: SocketAddr,
    pub ops: SocketAddr,
}

pub struct Balancer {
    pub port: u16,
    endpoints: Arc<Mutex<Vec<Endpoint>>>,
}

impl Balancer {
    pub fn start() -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let balancer = Self { port: listener.local_addr().unwrap().port(), endpoints: Arc::default() };
        let endpoints = Arc::clone(&balancer.endpoints);
        thread::spawn(move || {
            for (turn, client) in listener.incoming().flatten().enumerate() {
                let endpoints = endpoints.lock().unwrap().clone();
                thread::spawn(move || {
                    let mut in_turn = endpoints.iter().cycle().skip(turn).take(endpoints.len());
                    in_turn.find(|endpoint| endpoint.is_ready()).map(|endpoint| forward(&client, endpoint.https))
                });
            }
        });
        balancer
    }

    pub fn add(&self, endpoint: Endpoint) {
        self.endpoints.lock().unwrap().push(endpoint);
    }
}

impl Endpoint {
    pub fn is_ready(&self) -> bool {
        self.get("/readyz").is_ok_and(|(status, _)| status == 200)
    }

    /// The status and body of a GET on the ops address.
    pub fn get(&self, path: &str) -> io::Result<(u16, String)> {
        let mut connection = TcpStream::connect(self.ops)?;
        connection.set_read_timeout(Some(Duration::from_secs(10)))?;
        connection.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
        let mut response = String::new();
        connection.read_to_string(&mut response)?;
        let parsed = response.split_once("\r\n\r\n").and_then(|(head, body)| {
            let status = head.split(' ').nth(1)?.parse().ok()?;
            Some((status, body.to_owned()))
        });
        parsed.ok_or_else(|| io::Error::other(format!("not an HTTP response: {response:?}")))
    }
}

fn forward(client: &TcpStream, to: SocketAddr) -> io::Result<()> {
    let server = TcpStream::connect(to)?;
    let pump = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = to.set_nodelay(true);
        let _ = io::copy(&mut from, &mut to);
        let _ = to.shutdown(Shutdown::Write);
    };
    thread::scope(|scope| {
        scope.spawn(|| pump(client, &server));
        pump(&server, client);
    });
    Ok(())
}
