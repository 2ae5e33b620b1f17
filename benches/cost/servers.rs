//! The servers that are measured, each a process of its own.

use std::{
    env,
    io::{self, Write},
    net::{Ipv4Addr, SocketAddr, TcpStream},
    path::Path,
    process::Command,
};

use crate::{
    client::Endpoint,
    fixtures::Review,
    floor,
    harness::{Authority, Process, SERVICE_NAME, Sandbox, free_port},
    measured,
    meter::{Verdict, peak_mib, uid},
};

pub struct Server {
    pub process: Process,
    pub endpoint: Endpoint,
}

impl Server {
    pub fn verdict(&self, review: &Review) -> Verdict {
        Verdict::of(&self.endpoint.connect().unwrap().call("POST", review.path, &review.body(&uid(0))))
    }

    pub fn peak_mib(&self) -> f64 {
        peak_mib(self.process.id()).expect("the server has ended")
    }
}

/// A folder with a key pair, for the servers that are started in it.
pub struct Host {
    pub sandbox: Sandbox,
    pub authority: Authority,
}

impl Host {
    pub fn new() -> Self {
        let (sandbox, authority) = (Sandbox::new(), Authority::new("benchmark"));
        let pair = authority.issue(SERVICE_NAME);
        sandbox.write("tls.crt", pair.cert);
        sandbox.write("tls.key", pair.key);
        Self { sandbox, authority }
    }

    pub fn floor(&self) -> Server {
        self.start(Command::new(env::current_exe().unwrap()).arg(floor::MODE))
    }

    /// flavorguard, serving from this YAML.
    pub fn serving(&self, cluster: &str, args: &[&str]) -> Server {
        let file = self.sandbox.write("cluster.yaml", cluster);
        self.start(serve("127.0.0.1:0").args(args).arg("--manifests").arg(file).arg("--listen"))
    }

    /// flavorguard, once it has read the cluster that it watches.
    pub fn watching(&self, kubeconfig: &Path) -> Server {
        let ops = SocketAddr::from((Ipv4Addr::LOCALHOST, free_port()));
        let mut server = self.start(serve(&ops.to_string()).env("KUBECONFIG", kubeconfig).arg("--listen"));
        server.process.until("flavorguard to be ready", || match get(ops, "/readyz") {
            Ok(response) if response.ends_with("\nok\n") => Ok(()),
            other => Err(format!("{other:?}")),
        });
        server
    }

    /// flavorguard with `--watch-pods`, once its gauges count this many pods.
    pub fn counting_pods(&self, kubeconfig: &Path, pods: usize) -> Server {
        let ops = SocketAddr::from((Ipv4Addr::LOCALHOST, free_port()));
        let mut command = serve(&ops.to_string());
        let mut server = self.start(command.env("KUBECONFIG", kubeconfig).args(["--watch-pods", "--listen"]));
        server.process.until("flavorguard to count the pods", || {
            let metrics = get(ops, "/metrics").map_err(|error| error.to_string())?;
            let series = metrics.lines().filter(|line| line.starts_with("flavorguard_bound_pods{"));
            let counted: f64 = series.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum();
            if counted == pods as f64 { Ok(()) } else { Err(format!("it counts {counted}")) }
        });
        server
    }

    /// `command` takes the address to listen on as its last argument.
    fn start(&self, command: &mut Command) -> Server {
        let port = free_port();
        let mut process = self.sandbox.spawn(&format!("server-{port}"), command.arg(format!("127.0.0.1:{port}")));
        let endpoint = Endpoint { port, name: SERVICE_NAME, authority: self.authority.pem().into(), token: None };
        process.until("a server to listen", || endpoint.connect().map_err(|error| error.to_string()));
        Server { process, endpoint }
    }
}

fn serve(ops: &str) -> Command {
    let mut command = measured::flavorguard();
    command.args(["serve", "--tls-cert=tls.crt", "--tls-key=tls.key", "--ops-listen", ops]);
    command
}

fn get(ops: SocketAddr, path: &str) -> io::Result<String> {
    let mut connection = TcpStream::connect(ops)?;
    connection.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
    io::read_to_string(connection)
}
