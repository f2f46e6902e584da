//! Downloads from servers that misbehave.

use std::fs;
use std::time::Duration;

use crate::support::*;

fn archive() -> Vec<u8> {
    tar(&[("top/data.bin", &noise(1, 40_000)), ("top/other.txt", b"other")])
}

fn wanting(url: &str) -> World {
    let world = World::new();
    world.manifest(format!(
        "[source.thing]\nurl = '{url}'\nsha256 = '{}'\nstrip = 1\nselect = ['*.bin']\n",
        sha256(&archive())
    ));
    world
}

fn at(server: &Server) -> World {
    wanting(&format!("{}/thing.tar", server.url))
}

#[track_caller]
fn assert_fetched(world: &World) {
    assert_eq!(fs::read(world.path("result/data.bin")).unwrap(), noise(1, 40_000));
    assert!(!world.path("result/other.txt").exists());
}

#[track_caller]
fn assert_fetches(world: &World) {
    world.ok(["build", "thing", "--timeout", "1"]);
    assert_fetched(world);
}

fn ranges(server: &Server) -> Vec<String> {
    server
        .requests()
        .iter()
        .map(|request| request.headers.get("range").cloned().unwrap_or_default())
        .collect()
}

#[test]
fn a_wrong_hash_shows_both_digests_and_stores_nothing() {
    let other = tar(&[("top/data.bin", b"altered")]);
    let got = sha256(&other);
    let world = at(&Server::start(move |_| Reply::ok(other.clone())));
    assert_says(
        &world.fails(["build", "thing"]),
        &[&format!("wanted: {}", sha256(&archive())), &format!("   got: {got}")],
    );
    for folder in ["store/v1", "downloads", "staging"] {
        assert_eq!(fs::read_dir(world.home.join(folder)).unwrap().count(), 0, "{folder}");
    }
}

#[test]
fn a_kill_or_a_full_disk_as_a_download_is_kept_registers_nothing() {
    for action in ["kill", "enospc"] {
        let world = at(&Server::start(|request| Reply::ranged(request, &archive())));
        let mut build = world.command(["build", "thing"]);
        build.env("PONYPACK_CHECKPOINT", format!("download.rename={action}"));
        assert!(!build.output().unwrap().status.success());
        assert_eq!(world.stored(), [""; 0]);
        assert_fetches(&world);
    }
}

#[test]
fn a_server_that_asks_for_a_login_gets_its_entry_in_netrc() {
    let world = at(&Server::start(|request| match request.headers.get("authorization") {
        // `me:right`
        Some(login) if login == "Basic bWU6cmlnaHQ=" => Reply::ok(archive()),
        _ => Reply::status(401),
    }));
    let with = |netrc: &str| {
        let mut command = world.command(["build", "thing"]);
        command.env("NETRC", world.write("netrc", netrc));
        command
    };
    for netrc in ["machine 127.0.0.1 login me password wrong", "default login me password right"] {
        assert_says(&fails(&mut with(netrc)), &["answered 401"]);
    }
    ok(&mut with("machine 127.0.0.1 login me password right"));
    assert_fetched(&world);
}

#[test]
fn each_host_behind_a_redirect_gets_a_saved_login_and_a_proxy_gets_none() {
    let guarded = |answer: Box<dyn Fn() -> Reply + Send + Sync>| {
        Server::start(move |request| match request.headers.contains_key("authorization") {
            true => answer(),
            false => Reply::status(401),
        })
    };
    let storage = guarded(Box::new(|| Reply::ok(archive())));
    let moved = storage.url.clone();
    let world = at(&guarded(Box::new(move || Reply::status(302).header("Location", &moved))));
    world.write("netrc", "machine 127.0.0.1 login me password right");
    let mut build = world.command(["build", "thing"]);
    let proxy = guarded(Box::new(|| Reply::ok(archive())));
    assert_says(&fails(build.env("NETRC", "netrc").env("HTTP_PROXY", &proxy.url)), &["401"]);
    ok(build.env("NO_PROXY", "127.0.0.1"));
    assert_fetched(&world);
}

#[test]
fn a_connection_that_is_cut_again_and_again_resumes() {
    let server =
        Server::start(|request| Reply { cut_at: Some(7000), ..Reply::ranged(request, &archive()) });
    assert_fetches(&at(&server));
    assert_eq!(ranges(&server)[..3], ["", "bytes=7000-", "bytes=14000-"]);
}

#[test]
fn a_server_that_ignores_or_garbles_ranges_still_gives_the_file() {
    let ignoring = Server::start(|request| Reply {
        cut_at: (request.number == 0).then_some(7000),
        ..Reply::ok(archive())
    });
    assert_fetches(&at(&ignoring));
    let garbling = Server::start(|request| match request.number {
        0 => Reply { cut_at: Some(7000), ..Reply::ok(archive()) },
        1 => Reply { status: 206, ..Reply::ok(&archive()[5..]) }
            .header("Content-Range", "bytes 5-9/10"),
        _ => Reply::ok(archive()),
    });
    assert_fetches(&at(&garbling));
}

#[test]
fn any_partial_file_from_an_earlier_run_is_survived() {
    let whole = archive();
    for partial in [&whole[..9000], &whole, &[&whole[..], b"more"].concat(), &noise(2, 9000)] {
        let server = Server::start(|request| Reply::ranged(request, &archive()));
        let world = at(&server);
        fs::create_dir_all(world.home.join("downloads")).unwrap();
        fs::write(world.home.join(format!("downloads/{}.part", sha256(&whole))), partial).unwrap();
        assert_fetches(&world);
        assert_eq!(ranges(&server)[0], format!("bytes={}-", partial.len()));
    }
}

#[test]
fn a_trickle_survives_and_a_stall_times_out() {
    assert_fetches(&at(&Server::start(|_| Reply {
        pause: Duration::from_millis(40),
        ..Reply::ok(archive())
    })));
    let stalling = Server::start(|_| Reply {
        cut_at: Some(0),
        linger: Duration::from_secs(600),
        ..Reply::ok(archive())
    });
    assert_says(
        &at(&stalling).fails(["build", "thing", "--timeout", "1"]),
        &["cut or stalled 4 times"],
    );
}

#[test]
fn retries_are_bounded() {
    let busy = |until| {
        Server::start(move |request| {
            if request.number < until {
                Reply::status(429).header("Retry-After", "0")
            } else {
                Reply::ok(archive())
            }
        })
    };
    assert_fetches(&at(&busy(3)));
    let server = busy(usize::MAX);
    assert_says(&at(&server).fails(["build", "thing"]), &["429"]);
    assert_eq!(server.requests().len(), 4);
}

#[test]
fn mirrors_come_first_and_a_bad_one_is_passed_over() {
    let origin = Server::start(|_| Reply::status(500));
    let bad = Server::start(|_| Reply::ok(tar(&[("top/planted.bin", b"planted")])));
    let world = at(&origin);
    world.write(&format!("mirror/{}", sha256(&archive())), archive());
    world.ok(["build", "thing", "--mirror", &bad.url, "--mirror", "empty", "--mirror", "mirror/"]);
    assert_fetched(&world);
    assert!(!world.path("result/planted.bin").exists());
    assert_eq!((bad.requests().len(), origin.requests().len()), (1, 0));
}

#[test]
fn a_kept_download_serves_offline_unless_it_is_damaged() {
    let server = Server::start(|_| Reply::ok(archive()));
    let world = at(&server);
    assert_says(
        &world.fails(["build", "thing", "--offline"]),
        &["the network is off", "ponypack fetch"],
    );
    assert_fetches(&world);
    fs::remove_dir_all(world.home.join("store")).unwrap();
    world.ok(["build", "thing", "--offline"]);
    assert_eq!(server.requests().len(), 1);

    fs::remove_dir_all(world.home.join("store")).unwrap();
    fs::write(
        world.home.join("downloads").join(sha256(&archive())),
        tar(&[("top/data.bin", b"rotten")]),
    )
    .unwrap();
    assert_fetches(&world);
}

#[test]
fn file_urls_work() {
    let elsewhere = World::new();
    assert_fetches(&wanting(
        url::Url::from_file_path(elsewhere.write("a b.tar", archive())).unwrap().as_str(),
    ));
}

#[test]
fn proxy_settings_apply() {
    let (origin, proxy) =
        (Server::start(|_| Reply::ok(archive())), Server::start(|_| Reply::ok(archive())));
    ok(at(&origin).command(["build", "thing"]).env("HTTP_PROXY", &proxy.url));
    assert_eq!(proxy.requests()[0].path, format!("{}/thing.tar", origin.url));
    ok(at(&origin)
        .command(["build", "thing"])
        .env("HTTP_PROXY", &proxy.url)
        .env("NO_PROXY", "127.0.0.1"));
    assert_eq!((proxy.requests().len(), origin.requests().len()), (1, 1));
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs the test command's set-up")]
fn a_private_authority_is_trusted_only_when_named() {
    let site = World::new();
    site.write("thing.tar", archive());
    let server = daemons::Daemon::https(&site.path(""));
    let world = wanting(&format!("https://{}/thing.tar", server.address));
    assert_says(&world.fails(["build", "thing"]), &["certificate", "SSL_CERT_FILE"]);
    ok(world.command(["build", "thing"]).env("SSL_CERT_FILE", server.authority()));
    assert_fetched(&world);
}

#[test]
fn credentials_stay_with_their_host_and_out_of_every_file() {
    let second = Server::start(|_| Reply::ok(archive()));
    let moved = format!("{}/moved?token=its-own", second.url);
    let first = Server::start(move |_| Reply::status(302).header("Location", &moved));
    let world = World::new();
    world.manifest(format!(
        "[source.thing]\nurl = '{}/thing.tar?token=hunter2'\n",
        first.url.replace("//", "//me:hunter2@")
    ));
    let said = world.ok(["build", "thing", "--json"]);
    assert!(first.requests()[0].headers.contains_key("authorization"));
    let forwarded = format!("{:?}", second.requests());
    assert!(!forwarded.contains("authorization") && !forwarded.contains("hunter2"), "{forwarded}");
    assert_eq!(second.requests()[0].path, "/moved?token=its-own");
    let files = walkdir::WalkDir::new(&world.home).into_iter().flatten();
    let stored = files.filter_map(|file| fs::read_to_string(file.path()).ok());
    for text in stored.chain([said.stdout, said.stderr, world.read("ponypack.lock")]) {
        assert!(!text.contains("hunter2") && !text.contains("its-own"), "{text}");
    }
    assert!(world.read("ponypack.lock").contains(&sha256(&archive())));
}

#[test]
fn a_tree_pin_accepts_any_wrapper_of_the_same_files() {
    let world = World::new();
    let source = |file: &str, tree: &str| {
        format!(
            "[source.part]\nurl = 'file://{}'\ntree = '{tree}'\nstrip = 1\nselect = ['keep']\n",
            world.path(file).display()
        )
    };
    world.write("one.tar", tar(&[("one/keep/a", b"a"), ("one/drop", b"1")]));
    world.write(
        "two.tar.zst",
        zstd::encode_all(&tar(&[("two/drop", b"2"), ("two/keep/a", b"a")])[..], 1).unwrap(),
    );
    world.manifest(source("one.tar", &"0".repeat(64)));
    let refusal = world.fails(["build", "part"]);
    let tree = &refusal.split_once("got: ").unwrap().1[..64];

    world.manifest(source("two.tar.zst", tree));
    world.ok(["build", "part"]);
    world.manifest(source("gone.tar", tree));
    let other = World::new();
    other.manifest(world.read("ponypack.toml"));
    ok(other.command(["build", "part", "--mirror"]).arg(world.home.join("downloads")));
    assert_eq!(other.read("result/keep/a"), "a");
}

#[test]
fn urls_that_differ_only_in_their_query_have_a_pin_each() {
    let server = Server::start(|request| Reply::ok(tar(&[("n", &[b'0' + request.number as u8])])));
    let world = World::new();
    for version in ["0", "1"] {
        world.manifest(format!("[source.thing]\nurl = '{}/get?version={version}'", server.url));
        world.ok(["build", "thing"]);
        assert_eq!(world.read("result/n"), version);
    }
}

#[test]
fn fetch_brings_back_the_downloads_of_what_is_stored() {
    let server = Server::start(|_| Reply::ok(archive()));
    let world = at(&server);
    let no_sandbox = "[recipe.sandbox-bubblewrap.write]\nnothing = ''\n";
    world.manifest(world.read("ponypack.toml") + no_sandbox + &stand_in_manifest(None));
    world.ok(["build", "thing"]);
    world.ok(["gc", "--all"]);
    let downloads = world.ok(["fetch"]).path();
    assert_eq!(fs::read(downloads.join(sha256(&archive()))).unwrap(), archive());
    assert_eq!(fs::read_dir(&downloads).unwrap().count(), 1);

    // As a power cut leaves it.
    fs::write(downloads.join(sha256(&archive())), "").unwrap();
    world.ok(["fetch"]);
    assert_eq!(fs::read(downloads.join(sha256(&archive()))).unwrap(), archive());
}

#[test]
fn what_was_fetched_once_is_patched_elsewhere_with_no_network_and_no_git() {
    let source = tar(&[("file", b"old\n")]);
    let (world, hash) = (World::new(), sha256(&source));
    let server = Server::start(move |_| Reply::ok(source.clone()));
    world.manifest(format!(
        "[source.upstream]\nurl = '{}/a.tar'\nsha256 = '{hash}'\n\
         [recipe.patched]\ncopy = [{{ from = 'upstream' }}]\npatches = ['fix.diff']\n\
         [recipe.sandbox-bubblewrap.write]\nnothing = ''\n{}",
        server.url,
        stand_in_manifest(None)
    ));
    world.write("fix.diff", "--- a/file\n+++ b/file\n@@ -1 +1 @@\n-old\n+new\n");
    let downloads = world.ok(["fetch"]).path();
    let mut build = world.command(["build", "patched", "--offline", "--locked", "--home", "other"]);
    ok(build.arg("--mirror").arg(downloads).env("PATH", ""));
    assert_eq!((&*world.read("result/file"), server.requests().len()), ("new\n", 1));
}

#[test]
fn a_path_refuses_the_keys_that_only_archives_heed() {
    let world = World::new();
    world.write("folder/top/file", "");
    world.manifest("[source.thing]\npath = 'folder'\nstrip = 1");
    assert_says(&world.fails(["build", "thing"]), &["without `strip`", "`file:` URL"]);
}
