//! A loopback HTTP server that can misbehave in ways that real libraries will not.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub body: Vec<u8>,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    /// How many requests came before it.
    pub number: usize,
}

#[derive(Default)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
    /// Sent after the body, without being held in memory.
    pub file: Option<std::fs::File>,
    /// Sends only so many bytes of the body.
    pub cut_at: Option<usize>,
    /// Waits so long after each KiB.
    pub pause: Duration,
    /// Waits so long before closing.
    pub linger: Duration,
}

impl Reply {
    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self { status: 200, body: body.into(), ..Self::default() }
    }

    pub fn status(status: u16) -> Self {
        Self { status, ..Self::default() }
    }

    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    /// Reads or writes the file under `root` that the request names.
    pub fn folder(request: &Request, root: &Path) -> Self {
        let path = root.join(request.path[1..].split('?').next().unwrap());
        if request.method != "PUT" {
            return std::fs::File::open(path)
                .map_or(Self::status(404), |file| Self { file: Some(file), ..Self::status(200) });
        }
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        ponypack::os::write_atomically(&path, &request.body).unwrap();
        Self::status(201)
    }

    /// `content`, or the part of it that the request's `Range` asks for.
    pub fn ranged(request: &Request, content: &[u8]) -> Self {
        let start = request.headers.get("range").and_then(|range| {
            range.strip_prefix("bytes=")?.strip_suffix('-')?.parse::<usize>().ok()
        });
        match start {
            None => Self::ok(content),
            Some(start) if start >= content.len() => Self::status(416),
            Some(start) => Self { status: 206, ..Self::ok(&content[start..]) }.header(
                "Content-Range",
                format!("bytes {start}-{}/{}", content.len() - 1, content.len()),
            ),
        }
    }
}

pub struct Server {
    /// Without a trailing slash.
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let (requests, answer) = (server.requests.clone(), Arc::new(answer));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (requests, answer) = (requests.clone(), answer.clone());
                std::thread::spawn(move || serve(stream, &requests, &*answer));
            }
        });
        server
    }

    pub fn folder(root: PathBuf) -> Self {
        Self::start(move |request| Reply::folder(request, &root))
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn serve(
    mut stream: TcpStream,
    requests: &Mutex<Vec<Request>>,
    answer: &dyn Fn(&Request) -> Reply,
) -> std::io::Result<()> {
    let mut reader = BufReader::new(&stream);
    let mut lines = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next().unwrap_or_default();
    let [method, path] = [0, 1].map(|word| first.split(' ').nth(word).unwrap_or_default().into());
    let headers: BTreeMap<String, String> = lines
        .filter_map(|line| {
            line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.into()))
        })
        .collect();
    let mut body = Vec::new();
    let length = headers.get("content-length").and_then(|length| length.parse().ok());
    reader.take(length.unwrap_or(0)).read_to_end(&mut body)?;
    let mut seen = requests.lock().unwrap();
    let request = Request { method, path, body, headers, number: seen.len() };
    seen.push(request.clone());
    drop(seen);

    let reply = answer(&request);
    let headers: String =
        reply.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let head = format!(
        "HTTP/1.1 {} X\r\nContent-Length: {}\r\nConnection: close\r\n{headers}\r\n",
        reply.status,
        reply.body.len() as u64
            + reply.file.as_ref().map_or(0, |file| file.metadata().unwrap().len())
    );
    stream.write_all(head.as_bytes())?;
    let sent = if request.method == "HEAD" { Some(0) } else { reply.cut_at };
    let body = &reply.body[..sent.unwrap_or(usize::MAX).min(reply.body.len())];
    for chunk in body.chunks(if reply.pause.is_zero() { usize::MAX } else { 1024 }) {
        stream.write_all(chunk)?;
        std::thread::sleep(reply.pause);
    }
    if let Some(file) = reply.file.filter(|_| sent.is_none()) {
        std::io::copy(&mut BufReader::with_capacity(256 << 10, file), &mut stream)?;
    }
    std::thread::sleep(reply.linger);
    Ok(())
}
