//! conda channels and apt repositories, whose clients are not the one that downloads files.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use crate::support::daemons::Daemon;
use crate::support::*;

const CONDA: &str = "[source.tool]\nconda = ['tool']\nchannel = 'ours'\nsubdir = 'noarch'\n";
const DEBIAN: &str = "[source.tool]\ndebian = ['tool']\ndebian-arch = 'amd64'\n";
/// Nothing listens here.
const UNREACHABLE: &str = "http://127.0.0.1:1";

/// A folder with a channel in which `tool` depends on `library`, and an apt repository with `tool`.
fn site(world: &World, version: &str) -> PathBuf {
    let write =
        |name: &str, content: &[u8]| world.write(&format!("site-{version}/{name}"), content);
    let files = |name: &str| {
        tar(&[(&format!("{name}.txt"), name.as_bytes()), ("info/index.json", name.as_bytes())])
    };
    let records = [("tool", &["library"][..]), ("library", &[])].map(|(name, depends)| {
        let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        let stored = zip::write::SimpleFileOptions::DEFAULT
            .compression_method(zip::CompressionMethod::Stored);
        zip.start_file(format!("pkg-{name}.tar.zst"), stored).unwrap();
        zip.write_all(&zstd::encode_all(&files(name)[..], 1).unwrap()).unwrap();
        let (file, package) =
            (format!("{name}-{version}-0.conda"), zip.finish().unwrap().into_inner());
        write(&format!("ours/noarch/{file}"), &package);
        let record = json!({
            "name": name, "version": version, "build": "0", "build_number": 0, "subdir": "noarch",
            "depends": depends, "sha256": sha256(&package),
        });
        (file, record)
    });
    let index = json!({ "packages": {}, "packages.conda": serde_json::Map::from_iter(records) });
    write("ours/noarch/repodata.json", index.to_string().as_bytes());

    let mut deb = ar::Builder::new(Vec::new());
    for (name, content) in [("debian-binary", b"2.0\n".to_vec()), ("data.tar", files("tool"))] {
        deb.append(&ar::Header::new(name.into(), content.len() as u64), &content[..]).unwrap();
    }
    let deb = deb.into_inner().unwrap();
    write("tool.deb", &deb);
    let stanza = format!(
        "Package: tool\nVersion: {version}\nArchitecture: amd64\nFilename: tool.deb\nSize: {}\nSHA256: {}\n",
        deb.len(),
        sha256(&deb)
    );
    write("Packages", stanza.as_bytes()).with_file_name("")
}

fn channel(world: &World, version: &str) -> Server {
    Server::folder(site(world, version))
}

/// A build on a machine whose only channel server and apt source is `url`.
fn build_from(world: &World, url: &str) -> Command {
    world.write("apt/sources.list", format!("deb [trusted=yes] {url}/ ./\n"));
    let settings = world.write("apt.conf", format!("Dir::Etc {:?};\n", world.path("apt")));
    let mut build = world.command(["build", "tool", "--conda-mirror", url]);
    build.env("APT_CONFIG", settings);
    build
}

fn wanting(manifest: &str) -> World {
    let world = World::new();
    world.manifest(manifest);
    world
}

#[test]
fn conda_packages_are_solved_once_and_locked_by_name() {
    let world = World::new();
    // Any build pins the sandbox's packages, which leaves only `tool` to be missed.
    world.manifest("[recipe.other.write]\nfile = ''");
    world.ok(["build", "other"]);
    world.manifest(CONDA);
    assert_says(
        &world.fails(["build", "tool", "--locked"]),
        &["the lock does not pin `tool` from ours/noarch"],
    );
    world.ok(["build", "tool", "--conda-mirror", &channel(&world, "1.0").url]);
    assert_eq!(
        [world.read("result/library.txt"), world.read("result/info/tool/index.json")],
        ["library", "tool"]
    );

    let (lock, newer) = (world.read("ponypack.lock"), channel(&world, "2.0"));
    assert!(lock.contains("noarch/tool-1.0-0.conda") && !lock.contains("://"));
    world.ok(["build", "tool", "--locked", "--conda-mirror", &newer.url]);
    assert_eq!((newer.requests().len(), world.read("ponypack.lock")), (0, lock));
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs the test command's set-up")]
fn each_client_heeds_the_proxy_variables() {
    for manifest in [CONDA, DEBIAN] {
        let world = wanting(manifest);
        let root = site(&world, "1.0");
        let proxy = Server::start(move |request| {
            let path = request.path.replace(UNREACHABLE, "");
            Reply::folder(&Request { path, ..request.clone() }, &root)
        });
        ok(build_from(&world, UNREACHABLE).env("HTTP_PROXY", &proxy.url));
        assert_eq!(world.read("result/tool.txt"), "tool");

        let world = wanting(manifest);
        let mut direct = build_from(&world, &channel(&world, "1.0").url);
        ok(direct.env("HTTP_PROXY", UNREACHABLE).env("NO_PROXY", "127.0.0.1"));
    }
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs the test command's set-up")]
fn each_client_trusts_a_private_authority_only_when_it_is_named() {
    for manifest in [CONDA, DEBIAN] {
        let world = wanting(manifest);
        let server = Daemon::https(&site(&world, "1.0"));
        let mut build = build_from(&world, &format!("https://me:hunter2@{}", server.address));
        let refusal = fails(&mut build);
        assert!(refusal.contains("certificate") && !refusal.contains("hunter2"), "{refusal}");
        ok(build.env("SSL_CERT_FILE", server.authority()));
        assert_eq!(world.read("result/tool.txt"), "tool");
    }
}

#[test]
fn a_busy_channel_is_asked_again_but_not_for_ever() {
    for (refusals, succeeds) in [(1, true), (usize::MAX, false)] {
        let world = wanting(CONDA);
        let (root, asked) = (site(&world, "1.0"), std::sync::Mutex::new(0..));
        let server = Server::start(move |request| {
            let is_index = request.method == "GET" && request.path.ends_with("repodata.json");
            if is_index && asked.lock().unwrap().next() < Some(refusals) {
                return Reply::status(429);
            }
            Reply::folder(request, &root)
        });
        let output = build_from(&world, &server.url).output().unwrap();
        assert_eq!(output.status.success(), succeeds, "{output:?}");
        assert_eq!(String::from_utf8_lossy(&output.stderr).contains("(429 "), !succeeds);
    }
}

#[test]
fn a_channels_login_is_never_shown_locked_or_left_for_others_to_read() {
    let world = wanting(CONDA);
    let server = channel(&world, "1.0");
    let url = server.url.replace("//", "//me:hunter2@");
    let said = ok(&mut build_from(&world, &url)).stderr;
    assert!(server.requests().iter().all(|request| request.headers.contains_key("authorization")));
    let index = world.home.join("package-indexes/v1/conda");
    assert_eq!(index.metadata().unwrap().mode() & 0o077, 0);

    world.manifest(CONDA.replace("ours", &format!("{url}/ours")));
    let refusal = world.fails(["build", "tool"]);
    assert_says(&refusal, &["holds a login", "PONYPACK_CONDA_MIRROR"]);
    assert!(![said, refusal, world.read("ponypack.lock")].concat().contains("hunter2"));
}
