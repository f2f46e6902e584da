//! `cache push` and `--cache`, with a project whose one input shows whether a cache served.

mod remotes;
mod trust;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use ponypack::tree::Tree;

use crate::support::*;

struct Project {
    world: World,
    origin: Server,
    public_key: String,
    built: Tree,
}

impl Project {
    fn new() -> Self {
        let archive = tar(&[("large", &noise(1, 5 << 20)), ("small", b"text")]);
        let (world, hash) = (World::new(), sha256(&archive));
        let origin = Server::start(move |_| Reply::ok(archive.clone()));
        world.manifest(format!(
            "[source.input]\nurl = '{}/input.tar'\nsha256 = '{hash}'\n\
             [recipe.thing]\ncopy = [{{ from = 'input' }}]\n\
             [recipe.other]\ncopy = [{{ from = 'thing' }}]\nwrite = {{ note = 'other' }}\n",
            origin.url
        ));
        let public_key = world.ok(["key", "generate"]).stdout.trim().into();
        let built = Tree::scan(&world.ok(["build", "thing"]).path()).unwrap();
        Self { world, origin, public_key, built }
    }

    fn push(&self, url: &str) -> Command {
        self.world.command(["cache", "push", url, "thing"])
    }

    /// A build in an empty store.
    fn pull(&self, url: &str) -> Command {
        let home = self.world.path("second-home");
        ponypack::os::remove_all(&home).unwrap();
        let mut command = self.world.command(["build", "thing", "--cache", url]);
        command.env("PONYPACK_HOME", home).env("PONYPACK_TRUSTED_KEY", &self.public_key);
        command
    }

    /// Whether the cache spared the origin, and what was said. The result is right either way.
    #[track_caller]
    fn run(&self, command: &mut Command) -> (bool, String) {
        let before = self.origin.requests().len();
        let outcome = ok(command);
        assert_eq!(Tree::scan(&outcome.path()).unwrap(), self.built);
        (self.origin.requests().len() == before, outcome.stderr)
    }

    #[track_caller]
    fn assert_served(&self, command: &mut Command) -> String {
        let (served, said) = self.run(command);
        assert!(served && said.contains("took thing") && !said.contains("warning"), "{said}");
        said
    }

    #[track_caller]
    fn assert_passed_over(&self, command: &mut Command, why: &str) -> String {
        let (served, said) = self.run(command);
        assert!(!served, "{said}");
        assert_says(&said, &["built from its inputs", why]);
        said
    }

    /// The files of one kind in the folder `cache`, the largest first.
    fn objects(&self, kind: &str) -> Vec<PathBuf> {
        let listed = self.world.path("cache/v1").join(kind).read_dir().into_iter().flatten();
        let mut paths: Vec<PathBuf> = listed.map(|child| child.unwrap().path()).collect();
        paths.retain(|path| !path.file_name().unwrap().to_str().unwrap().starts_with("latest-"));
        paths.sort_by_key(|path| std::cmp::Reverse(path.metadata().unwrap().len()));
        paths
    }
}

#[test]
fn a_folder_serves_an_empty_store_even_offline_and_a_second_push_writes_nothing() {
    let project = Project::new();
    assert_says(&ok(&mut project.push("cache")).stdout, &["pushed   thing (5."]);
    let before = Tree::scan(&project.world.path("cache")).unwrap();
    assert_eq!(ok(&mut project.push("cache")).stdout, "present  thing\n");
    assert_eq!(Tree::scan(&project.world.path("cache")).unwrap(), before);
    let plan = ok(project.pull("cache").arg("--dry-run")).stdout;
    assert!(plan.starts_with("pull ") && plan.lines().count() == 1, "{plan}");
    project.assert_served(project.pull("cache").arg("--offline"));
}

#[test]
fn a_mistyped_address_does_not_become_a_folder() {
    let project = Project::new();
    let before = project.world.path("").read_dir().unwrap().count();
    for typo in [
        "registry.example/me",
        "localhost/me",
        "oci:/host/me",
        "s3:bucket",
        "me:hunter2@host/x",
        "https//me:hunter2@host/x",
    ] {
        let said = fails(&mut project.push(typo));
        assert!(said.contains("`./`") && !said.contains("hunter2"), "{said}");
    }
    assert_eq!(project.world.path("").read_dir().unwrap().count(), before);
    for folder in [
        "./my.cache/a",
        "my.cache/b",
        ".hidden/c",
        "plain.name/",
        "v0.69/d",
        "out@2",
        "doubled//slash",
    ] {
        assert_says(&ok(&mut project.push(folder)).stderr, &["the cache is file:///"]);
    }
}

#[test]
fn sources_are_pushed_only_on_request() {
    let project = Project::new();
    assert!(!ok(&mut project.push("cache")).stdout.contains("input"));
    assert_says(&ok(project.push("cache").arg("--all")).stdout, &["pushed   input"]);
    assert_eq!(project.objects("blobs").len(), 2, "the source shares the recipe's blobs");
}

#[test]
fn a_push_that_is_killed_publishes_nothing_and_the_next_one_finishes_it() {
    let project = Project::new();
    for trap in ["cache.blob=kill", "cache.blob#2=kill", "cache.entry=kill"] {
        assert!(
            !project
                .push("cache")
                .env("PONYPACK_CHECKPOINT", trap)
                .output()
                .unwrap()
                .status
                .success()
        );
        assert_eq!(project.objects("entries"), [] as [PathBuf; 0]);
    }
    let finished = ok(project.push("cache").arg("--json")).json();
    assert!(finished[0]["bytes-sent"].as_u64().unwrap() < 2000, "{finished}");
    project.assert_served(&mut project.pull("cache"));
}

#[test]
fn a_cache_that_is_down_is_said_once_and_the_next_one_is_asked() {
    let project = Project::new();
    let down = Server::start(|_| Reply::status(503).header("Retry-After", "0"));
    let said = project.assert_passed_over(&mut project.pull(&down.url), "is unavailable");
    assert_eq!(said.matches("is unavailable").count(), 1);
    project.assert_passed_over(&mut project.pull("absent"), "no such folder");
    ok(&mut project.push("cache"));
    assert!(project.run(project.pull(&down.url).args(["--cache", "cache"])).0);
    assert_says(&fails(&mut project.push(&down.url)), &["cannot push", "503"]);
}

#[test]
fn a_cut_blob_is_resumed() {
    let project = Project::new();
    ok(&mut project.push("cache"));
    let root = project.world.path("cache");
    let flaky = Server::start(move |request| Reply {
        cut_at: Some(2 << 20),
        ..Reply::ranged(request, &fs::read(root.join(&request.path[1..])).unwrap())
    });
    project.assert_served(&mut project.pull(&flaky.url));
    assert_eq!(
        flaky.requests().iter().filter(|request| request.headers.contains_key("range")).count(),
        2
    );
}

#[test]
fn a_bad_address_stops_a_push_before_it_builds() {
    let project = Project::new();
    let said = project.world.fails(["cache", "push", "oci://127.0.0.1/Upper", "other"]);
    assert_says(&said, &["lower case"]);
    assert!(!project.world.stored().contains(&"other".into()));
}

#[test]
fn a_lost_upgrade_patch_gives_way_to_the_whole_blob() {
    let world = World::new();
    let key = world.ok(["key", "generate"]).stdout;
    let release = |content: &[u8]| {
        let archive = tar(&[("large", content)]);
        let (hash, origin) = (sha256(&archive), Server::start(move |_| Reply::ok(archive.clone())));
        world.manifest(format!("[source.thing]\nurl = '{}/a.tar'\nsha256 = '{hash}'", origin.url));
        world.ok(["cache", "push", "cache", "thing"]);
    };
    let server = Server::folder(world.path("cache"));
    let pull =
        ["--home", "other", "build", "thing", "--cache", &server.url, "--trusted-key", key.trim()];
    release(&noise(1, 2 << 20));
    world.ok(pull);
    release(&[noise(1, 2 << 20), vec![1]].concat());
    let blobs = world.path("cache/v1/blobs").read_dir().unwrap().map(|blob| blob.unwrap().path());
    fs::remove_file(blobs.min_by_key(|blob| blob.metadata().unwrap().len()).unwrap()).unwrap();
    assert_says(&world.ok(pull).stderr, &["took thing"]);
}
