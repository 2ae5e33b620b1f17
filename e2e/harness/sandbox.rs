//! A scratch folder and the processes that work in it. Both go when the test process does, however it ends.

use std::{
    fs::{self, File},
    net::{Ipv4Addr, TcpListener},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, Command, ExitStatus, Stdio},
    thread,
};

use super::eventually;

/// Destructors do not run on Ctrl-C, on SIGKILL or for statics, but a pipe closes in every case. The second removal
/// catches a file that a dying process was still creating.
const JANITOR: &str = r#"read -r _; kill -s KILL -- "-$1"; rm -rf "$2" || { sleep 1; rm -rf "$2"; }"#;

pub struct Sandbox {
    dir: PathBuf,
    /// Keeps the process group in existence, so that its id is never someone else's.
    leader: Child,
    janitor: Child,
}

impl Sandbox {
    pub fn new() -> Self {
        let dir = tempfile::Builder::new().prefix("flavorguard-e2e-").tempdir().unwrap().keep();
        let detached = |command: &mut Command| {
            command.process_group(0).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
        };
        let leader = detached(Command::new("sleep").arg("86400"));
        let janitor = detached(
            Command::new("sh")
                .args(["-c", JANITOR, "janitor", &leader.id().to_string()])
                .arg(&dir)
                .stdin(Stdio::piped()),
        );
        Self { dir, leader, janitor }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// Writes a file, and any folder above it.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Starts `command` in the folder, with its output appended to `NAME.log`.
    pub fn spawn(&self, name: &str, command: &mut Command) -> Process {
        let log = self.path(&format!("{name}.log"));
        let file = File::options().create(true).append(true).open(&log).unwrap();
        let child = command
            .current_dir(&self.dir)
            .process_group(self.leader.id().try_into().unwrap())
            .stdin(Stdio::null())
            .stdout(file.try_clone().unwrap())
            .stderr(file)
            .spawn()
            .unwrap_or_else(|error| panic!("could not start {name}: {error}"));
        Process { child, log }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // Waiting closes the janitor's standard input, which sets it to work.
        let _ = self.janitor.wait();
        let _ = self.leader.wait();
    }
}

/// Killed when dropped. If the test is failing, the end of its log is shown.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn show_log(&self) {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        eprintln!("--- the end of {}\n{}", self.log.display(), lines[lines.len().saturating_sub(12)..].join("\n"));
    }

    /// Sends a signal by name, such as `TERM`.
    pub fn signal(&self, name: &str) {
        let script = format!("kill -s {name} {}", self.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    pub fn wait(&mut self) -> ExitStatus {
        eventually("a process to exit", || self.child.try_wait().unwrap().ok_or_else(|| "it still runs".into()))
    }

    /// Like [`eventually`], but fails at once if the process exits meanwhile.
    #[track_caller]
    pub fn until<T>(&mut self, what: &str, mut attempt: impl FnMut() -> Result<T, String>) -> T {
        eventually(what, || match self.child.try_wait().unwrap() {
            Some(status) => panic!("while waiting for {what}, the process ended with {status}"),
            None => attempt(),
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            self.show_log();
        }
    }
}

/// A port for another process to listen on. It is below those that the kernel hands out, so no other socket gets it
/// in the meantime, and each test process starts at a place of its own.
pub fn free_port() -> u16 {
    use std::sync::atomic::{AtomicU32, Ordering};
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let start = std::process::id() % 20_000 * 997;
    let mut ports = (0..20_000).map(|_| 11_000 + ((start + TAKEN.fetch_add(1, Ordering::Relaxed)) % 20_000) as u16);
    ports.find(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok()).unwrap()
}
