//! Real servers on loopback, each ended when its handle is dropped.

use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use serde_json::json;
use tempfile::TempDir;

pub const USER: &str = "test-user";
pub const PASSWORD: &str = "test-secret/+%41";

pub struct Daemon {
    pub address: String,
    child: Child,
    folder: TempDir,
}

impl Daemon {
    fn start(command: &mut Command, folder: TempDir, port: u16) -> Self {
        let log = std::fs::File::create(folder.path().join("log")).unwrap();
        command
            .current_dir(&folder)
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log);
        let child =
            command.spawn().unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
        Self { address: format!("127.0.0.1:{port}"), child, folder }
    }

    fn wait_until(&self, is_ready: impl Fn(&reqwest::blocking::Client) -> reqwest::Result<bool>) {
        let client = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
        let deadline = Instant::now() + Duration::from_secs(90);
        while !is_ready(&client).unwrap_or(false) {
            assert!(
                Instant::now() < deadline,
                "{}",
                std::fs::read_to_string(self.folder.path().join("log")).unwrap()
            );
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// Serves a folder over TLS, with a certificate from an authority of its own.
    pub fn https(site: &Path) -> Self {
        const SERVER: &str = "
import functools, http.server, ssl, sys
handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=sys.argv[2])
server = http.server.ThreadingHTTPServer(('127.0.0.1', int(sys.argv[1])), handler)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain('cert.pem', 'key.pem')
server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()";
        let (folder, [port]) = (TempDir::new().unwrap(), free_ports());
        for subject in [
            "-subj /CN=authority -keyout ca.key -out ca.pem",
            "-subj /CN=server -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        ] {
            let new_key =
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2";
            let words = new_key.split(' ').chain(subject.split(' '));
            super::ok(Command::new("openssl").args(words).current_dir(&folder));
        }
        let mut python = Command::new("python3");
        let daemon =
            Self::start(python.args(["-c", SERVER, &port.to_string()]).arg(site), folder, port);
        daemon.wait_until(|_| Ok(std::net::TcpStream::connect(&daemon.address).is_ok()));
        daemon
    }

    /// The certificate that makes `https` trusted.
    pub fn authority(&self) -> std::path::PathBuf {
        self.folder.path().join("ca.pem")
    }

    /// Docker's registry, behind a login.
    pub fn registry() -> Self {
        let (folder, [port]) = (TempDir::new().unwrap(), free_ports());
        let passwords = Command::new("htpasswd")
            .args(["-nbB", "-C4", USER, PASSWORD])
            .output()
            .expect("htpasswd");
        std::fs::write(folder.path().join("passwords"), passwords.stdout).unwrap();
        let settings = json!({
            "version": "0.1",
            "http": { "addr": format!("127.0.0.1:{port}") },
            "storage": { "filesystem": { "rootdirectory": folder.path().join("data") } },
            "auth": { "htpasswd": { "realm": "test", "path": "passwords" } },
        });
        write_json(&folder.path().join("settings.yml"), &settings);
        let daemon = Self::start(
            Command::new("docker-registry").args(["serve", "settings.yml"]),
            folder,
            port,
        );
        daemon.wait_until(|client| {
            client.get(format!("http://{}/v2/", daemon.address)).send().map(|_| true)
        });
        daemon
    }

    /// SeaweedFS's S3 gateway, which checks signatures, with one bucket.
    pub fn s3(bucket: &str) -> Self {
        let (folder, ports) = (TempDir::new().unwrap(), free_ports::<8>());
        let identity = json!({
            "name": "tester",
            "credentials": [{ "accessKey": USER, "secretKey": PASSWORD }],
            "actions": ["Admin", "Read", "Write", "List"],
        });
        write_json(&folder.path().join("s3.json"), &json!({ "identities": [identity] }));
        let mut command = Command::new("weed");
        command.args([
            "server",
            "-dir=.",
            "-ip=127.0.0.1",
            "-master.peers=none",
            "-master.telemetry=false",
        ]);
        command.args([
            "-master.volumeSizeLimitMB=64",
            "-volume.minFreeSpace=0",
            "-filer.localSocket=filer.sock",
        ]);
        command.args([
            "-s3",
            "-s3.config=s3.json",
            "-s3.port.iceberg=0",
            "-s3.localSocket=s3.sock",
        ]);
        for (part, [http, grpc]) in
            ["s3", "master", "volume", "filer"].iter().zip(ports.as_chunks().0)
        {
            command.args([format!("-{part}.port={http}"), format!("-{part}.port.grpc={grpc}")]);
        }
        let daemon = Self::start(&mut command, folder, ports[0]);
        let endpoint = format!("http://{}", daemon.address).parse().unwrap();
        let bucket = Bucket::new(endpoint, UrlStyle::Path, bucket.to_owned(), "us-east-1").unwrap();
        let (credentials, valid) = (Credentials::new(USER, PASSWORD), Duration::from_secs(600));
        for url in [
            bucket.create_bucket(&credentials).sign(valid),
            bucket.put_object(Some(&credentials), "ready").sign(valid),
        ] {
            let body = if url.path().ends_with("ready") { "yes" } else { "" };
            daemon.wait_until(|client| {
                Ok(client.put(url.clone()).body(body).send()?.status().is_success())
            });
        }
        daemon
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn write_json(path: &Path, value: &serde_json::Value) {
    std::fs::write(path, value.to_string()).unwrap();
}

fn free_ports<const N: usize>() -> [u16; N] {
    let listeners = [(); N].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    listeners.map(|listener| listener.local_addr().unwrap().port())
}
