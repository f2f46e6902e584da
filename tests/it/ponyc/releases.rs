//! Official releases, on a loopback server that answers as GitHub's REST API documents.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use sha2::{Digest, Sha512};

use super::BARE;
use super::stand_in::StandIn;
use crate::support::{Outcome, Reply, Server, World, assert_says, fails, ok, sha256};

const OLD_GLIBC: &str = "ponyc-x86-64-unknown-linux-ubuntu22.04.tar.gz";

#[derive(Default)]
struct Published {
    releases: Vec<Value>,
    files: BTreeMap<String, Vec<u8>>,
}

struct GitHub {
    server: Server,
    published: Arc<Mutex<Published>>,
}

impl GitHub {
    fn start() -> Self {
        let published = Arc::<Mutex<Published>>::default();
        let shared = published.clone();
        let server = Server::start(move |request| {
            let Published { releases, files } = &*shared.lock().unwrap();
            if let Some(page) = request.path.strip_prefix("/releases?per_page=100&page=") {
                let listed = releases.chunks(100).nth(page.parse::<usize>().unwrap() - 1);
                Reply::ok(json!(listed.unwrap_or_default()).to_string())
            } else if let Some(tag) = request.path.strip_prefix("/releases/tags/") {
                let release = releases.iter().find(|release| release["tag_name"] == tag);
                release.map_or(Reply::status(404), |release| Reply::ok(release.to_string()))
            } else if let Some(file) = request.path.strip_prefix("/download") {
                Reply::status(302).header("Location", file)
            } else {
                files.get(&request.path).map_or(Reply::status(404), |file| Reply::ok(&**file))
            }
        });
        Self { server, published }
    }

    /// Returns the archive's SHA-256.
    fn publish(&self, version: &'static str, name: &str, prerelease: bool) -> String {
        let archive = StandIn { version, ..StandIn::default() }.archive();
        let (hash, checksum) = (sha256(&archive), hex::encode(Sha512::digest(&archive)) + "\n");
        let mut published = self.published.lock().unwrap();
        let assets = [(name.to_owned(), archive), (format!("{name}.sha512"), checksum.into())].map(|(name, content)| {
            published.files.insert(format!("/{version}/{name}"), content);
            json!({ "name": name, "browser_download_url": format!("{}/download/{version}/{name}", self.server.url) })
        });
        published.releases.push(json!({ "tag_name": version, "draft": false, "prerelease": prerelease, "assets": assets }));
        hash
    }

    fn replace(&self, path: &str, content: Option<Vec<u8>>) {
        let files = &mut self.published.lock().unwrap().files;
        files.remove(path).unwrap();
        files.extend(content.map(|content| (path.into(), content)));
    }

    fn command(&self, world: &World, arguments: &[&str]) -> std::process::Command {
        let mut command = world.command(arguments);
        command.env("PONYPACK_PONYC_RELEASES", format!("{}/releases", self.server.url));
        command
    }

    fn lock(&self, world: &World, arguments: &[&str]) -> Outcome {
        ok(self.command(world, &["lock"]).args(arguments))
    }
}

fn project(compiler: &str) -> World {
    let world = World::new();
    world.manifest(format!("{BARE}[ponyc]\nfrom = '{compiler}'\n"));
    world
}

#[test]
fn a_requirement_takes_the_newest_release_on_any_page_and_the_lock_keeps_it() {
    let github = GitHub::start();
    let without_archives =
        (0..100).map(|patch| json!({ "tag_name": format!("0.80.{patch}"), "assets": [] }));
    github.published.lock().unwrap().releases.extend(without_archives);
    let [older, _, newest] =
        ["0.69.9", "0.68.0", "0.69.10"].map(|version| github.publish(version, OLD_GLIBC, false));
    github.publish("0.70.0", OLD_GLIBC, true);

    let world = project("latest");
    assert_says(&github.lock(&world, &[]).stderr, &["the `.sha512` checksum file"]);
    let lock = world.read("ponypack.lock");
    assert_says(&lock, &["requirement = \"latest\"", "version = \"0.69.10\"", &newest]);

    github.publish("0.71.0", OLD_GLIBC, false);
    let asked = github.server.requests().len();
    github.lock(&world, &["--locked"]);
    assert_eq!((world.read("ponypack.lock"), github.server.requests().len()), (lock, asked));

    for requirement in ["0.69.9", ">=0.69, <0.69.10"] {
        let world = project(requirement);
        github.lock(&world, &[]);
        assert_says(&world.read("ponypack.lock"), &[&older]);
    }
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn without_a_manifest_latest_moves_on() {
    let (github, world) = (GitHub::start(), World::new());
    for version in ["0.69.0", "0.69.1"] {
        let hash = github.publish(version, OLD_GLIBC, false);
        github.lock(
            &world,
            &[
                "--ponyc",
                "latest",
                "--mirror",
                crate::support::inputs().join("downloads").to_str().unwrap(),
            ],
        );
        assert_says(&std::fs::read_to_string(world.home.join("default.lock")).unwrap(), &[&hash]);
    }
}

#[test]
fn an_archive_that_is_not_the_published_or_the_pinned_one_is_refused() {
    let (github, world) = (GitHub::start(), project("0.69.1"));
    let pinned = github.publish("0.69.1", OLD_GLIBC, false);
    github.lock(&world, &[]);

    let path = format!("/0.69.1/{OLD_GLIBC}");
    github.replace(&path, Some(StandIn { needs: "getuid", ..StandIn::default() }.archive()));
    std::fs::remove_dir_all(&world.home).unwrap();
    assert_says(
        &fails(&mut github.command(&world, &["lock"])),
        &["does not have the pinned SHA-256", &pinned],
    );

    let world = project("0.69.1");
    assert_says(&fails(&mut github.command(&world, &["lock"])), &["checksum file beside it"]);
    github.replace(&format!("{path}.sha512"), None);
    assert_says(&fails(&mut github.command(&world, &["lock"])), &["nothing vouches for it"]);
    assert!(!world.path("ponypack.lock").exists() && world.stored().is_empty());
}

#[test]
fn where_no_release_serves_the_way_out_is_a_built_checkout() {
    let github = GitHub::start();
    github.publish("0.69.1", "ponyc-x86-64-unknown-linux-alpine3.23.tar.gz", false);
    let refusal = |compiler| fails(&mut github.command(&project(compiler), &["lock"]));
    assert_says(
        &refusal("0.69.1"),
        &[
            "no official build of ponyc 0.69.1 runs on x86_64 linux with glibc 2.",
            "install --ponyc .",
        ],
    );
    assert_says(&refusal("0.62.0"), &["no release of ponyc with archives matches `=0.62.0`"]);
    assert_says(&refusal("^0.70"), &["the newest is 0.69.1"]);
    assert!(github.server.requests().iter().all(|request| request.path.starts_with("/releases")));
}

#[test]
fn a_listing_that_is_none_fails() {
    let server = Server::start(|_| Reply::ok("<html>Sign in to this network</html>"));
    let refusal = project("latest").fails(["lock", "--ponyc-releases", &server.url]);
    assert_says(&refusal, &["did not answer with GitHub's description of releases"]);
}

#[test]
fn an_archive_by_url_is_checked_and_pinned() {
    let github = GitHub::start();
    let hash = github.publish("0.69.1", "nightly.tar", false);
    let world = project(&format!("{}/0.69.1/nightly.tar", github.server.url));
    assert_says(&world.ok(["lock"]).stderr, &["the `.sha512` checksum file"]);
    assert_says(&world.read("ponypack.lock"), &[&hash]);
}
