//! Each kind of server, and where its credentials may go.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::*;
use crate::support::daemons::{Daemon, PASSWORD, USER};

fn basic() -> String {
    BASE64_STANDARD.encode(format!("{USER}:{PASSWORD}"))
}

fn is_authorised(request: &Request, wanted: &str) -> bool {
    request.headers.get("authorization").is_some_and(|given| given == wanted)
}

#[track_caller]
fn assert_no_secret(text: &str) {
    for secret in ["test-secret", &basic(), "X-Amz", "granted"] {
        assert!(!text.contains(secret), "{text}");
    }
}

/// Pushes twice and pulls, with the variables that log in, and then without them.
fn round_trip(project: &Project, url: &str, login: &[(&str, &str)]) {
    let refused = fails(&mut project.push(url));
    assert_says(&refused, &["cannot push", "login"]);
    let pushed = ok(project.push(url).envs(login.iter().copied()));
    assert_says(&pushed.stdout, &["pushed   thing (5."]);
    assert_eq!(ok(project.push(url).envs(login.iter().copied())).stdout, "present  thing\n");
    let unserved = project.assert_passed_over(&mut project.pull(url), "login");
    let served = project.assert_served(project.pull(url).envs(login.iter().copied()));
    let records = project.world.path("second-home/store/v1").read_dir().unwrap();
    let records: String = records
        .map(|entry| fs::read_to_string(entry.unwrap().path().join("record.json")).unwrap())
        .collect();
    assert_no_secret(&[refused, pushed.stderr, unserved, served, records].concat());
}

#[test]
fn http_with_a_login_from_netrc_or_the_url() {
    let project = Project::new();
    let root = project.world.path("site");
    let server =
        Server::start(move |request| match is_authorised(request, &format!("Basic {}", basic())) {
            true => Reply::folder(request, &root),
            false => Reply::status(401),
        });
    project.world.write("netrc", format!("machine other login no password no\nmachine 127.0.0.1\n login {USER}\n password {PASSWORD}\n"));
    round_trip(&project, &format!("{}/pony/", server.url), &[("NETRC", "netrc")]);
    let with_login = server.url.replace("://", &format!("://{USER}:test-secret%2F+%2541@"));
    assert_no_secret(&project.assert_served(&mut project.pull(&format!("{with_login}/pony"))));
    project.assert_served(&mut project.pull("site/pony"));
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs the servers that scripts/test installs")]
fn s3_with_a_login_from_the_environment_or_a_profile() {
    let (project, s3) = (Project::new(), Daemon::s3("bucket"));
    let login = [("AWS_ACCESS_KEY_ID", USER), ("AWS_SECRET_ACCESS_KEY", PASSWORD)];
    round_trip(&project, &format!("s3://bucket/a b/c?endpoint=http://{}", s3.address), &login);
    project.world.write("../.aws/credentials", format!("[default]\naws_access_key_id=no\n[ci]\naws_access_key_id = {USER}\naws_secret_access_key = {PASSWORD}\n"));
    project.world.write(
        "../.aws/config",
        format!("[profile ci]\nregion = eu-west-1\nendpoint_url = http://{}\n", s3.address),
    );
    project.assert_served(project.pull("s3://bucket/a b/c").env("AWS_PROFILE", "ci"));
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs the servers that scripts/test installs")]
fn a_registry_with_a_login_from_docker_or_its_helper() {
    let (project, registry) = (Project::new(), Daemon::registry());
    let url = format!("oci://{}/pony/cache", registry.address);
    project.world.write(
        "docker/config.json",
        json!({ "auths": { &registry.address: { "auth": basic() } } }).to_string(),
    );
    round_trip(&project, &url, &[("DOCKER_CONFIG", "docker")]);
    project.world.write("../.docker/config.json", r#"{ "credsStore": "test" }"#);
    let answer = json!({ "Username": USER, "Secret": PASSWORD });
    let helper = project.world.write(
        "bin/docker-credential-test",
        format!(
            "#!/bin/sh\nread -r host\n[ \"$host\" = {} ] && echo '{answer}'\n",
            registry.address
        ),
    );
    ponypack::os::set_mode(&helper, 0o755).unwrap();
    project.assert_served(project.pull(&url).env("PATH", project.world.path("bin")));
}

/// Serves `root` after one more redirect of its own, as storage behind a cache may.
fn storage(root: PathBuf) -> Server {
    Server::start(move |request| match request.path.strip_prefix("/hop") {
        Some(path) => Reply::status(307).header("Location", path),
        None => Reply::folder(request, &root),
    })
}

#[track_caller]
fn assert_saw_no_login(server: &Server) {
    assert!(!server.requests().is_empty());
    for request in server.requests() {
        assert!(!request.headers.contains_key("authorization"), "{request:?}");
        assert_no_secret(&format!("{} {:?}", request.path, request.headers));
    }
}

#[test]
fn no_login_follows_a_redirect_to_another_host() {
    let project = Project::new();
    ok(&mut project.push("site/bucket"));
    let storage = storage(project.world.path("site"));
    let target = storage.url.clone();
    let front = Server::start(move |request| {
        Reply::status(307)
            .header("Location", format!("{target}/hop{}", request.path.split('?').next().unwrap()))
    });
    project.assert_served(
        &mut project.pull(&format!("{}/bucket", front.url.replace("://", "://user:test-secret@"))),
    );
    let login = [
        ("AWS_ACCESS_KEY_ID", USER),
        ("AWS_SECRET_ACCESS_KEY", PASSWORD),
        ("AWS_ENDPOINT_URL", &front.url),
    ];
    project.assert_served(project.pull("s3://bucket").envs(login));
    assert!(front.requests().iter().all(|request| request.headers.contains_key("authorization")
        || request.path.contains("X-Amz-Signature")));
    assert_saw_no_login(&storage);
}

#[test]
fn a_host_that_a_redirect_leads_to_gets_its_own_login() {
    let project = Project::new();
    ok(&mut project.push("site"));
    // `storage:own-secret`
    const OWN: &str = "Basic c3RvcmFnZTpvd24tc2VjcmV0";
    let root = project.world.path("site");
    let storage = Server::start(move |request| match request.headers.get("authorization") {
        Some(login) if login == OWN => Reply::folder(request, &root),
        _ => Reply::status(401),
    });
    let target = storage.url.clone();
    let front = Server::start(move |request| {
        Reply::status(307).header("Location", format!("{target}{}", request.path))
    });
    project.world.write("netrc", "machine 127.0.0.1 login storage password own-secret\n");
    let url = front.url.replace("://", "://user:test-secret@");
    project.assert_served(project.pull(&url).env("NETRC", "netrc"));
    let logins = |server: &Server| {
        let requests = server.requests().into_iter();
        BTreeSet::from_iter(requests.filter_map(|mut seen| seen.headers.remove("authorization")))
    };
    assert_eq!(logins(&storage), [OWN.to_owned()].into());
    assert!(!logins(&front).contains(OWN));
}

#[test]
fn an_upload_that_is_never_answered_times_out_after_four_tries() {
    let project = Project::new();
    project.world.manifest("[recipe.thing.write]\na = ''");
    let server = Server::start(|request| {
        if request.method == "PUT" {
            std::thread::sleep(std::time::Duration::from_secs(20));
        }
        Reply::status(404)
    });
    assert_says(&fails(project.push(&server.url).args(["--timeout", "1"])), &["timed out"]);
    assert_eq!(server.requests().iter().filter(|request| request.method == "PUT").count(), 4);
}

#[test]
fn pushes_and_pulls_go_through_the_proxy() {
    let project = Project::new();
    let root = project.world.path("site");
    // Nothing listens at the cache's own address.
    let proxy = Server::start(move |request| {
        let path = request.path.trim_start_matches("http://127.0.0.1:1").into();
        Reply::folder(&Request { path, ..request.clone() }, &root)
    });
    for url in ["http://127.0.0.1:1/plain", "s3://bucket?endpoint=http://127.0.0.1:1"] {
        ok(project.push(url).env("HTTP_PROXY", &proxy.url));
        project.assert_served(project.pull(url).env("HTTP_PROXY", &proxy.url));
    }
    let said = fails(project.push("oci://127.0.0.1:1/x").env("HTTP_PROXY", &proxy.url));
    assert_says(&said, &["add its host to `NO_PROXY`"]);
}

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs the test command's set-up")]
fn a_cache_behind_a_private_authority_serves_only_when_that_is_named() {
    let project = Project::new();
    ok(&mut project.push("site"));
    let server = Daemon::https(&project.world.path("site"));
    let mut pull = project.pull(&format!("https://{}", server.address));
    project.assert_passed_over(&mut pull, "certificate");
    let mut pull = project.pull(&format!("https://{}", server.address));
    project.assert_served(pull.env("SSL_CERT_FILE", server.authority()));
}

#[test]
fn an_upload_that_lands_on_a_login_page_is_no_success() {
    let project = Project::new();
    let proxy = Server::start(|request| match &*request.path {
        "/login" => Reply::ok("<html>"),
        _ => Reply::status(303).header("Location", "/login"),
    });
    assert_says(&fails(&mut project.push(&proxy.url)), &["redirected an upload"]);

    let registry = Server::start(|request| match &*request.path {
        "/login" => Reply::ok("<html>"),
        path if path.ends_with("/uploads/") => Reply::status(202).header("Location", "/upload"),
        path if path.starts_with("/upload") => Reply::status(201),
        _ if request.method == "PUT" => Reply::status(303).header("Location", "/login"),
        _ => Reply::status(404),
    });
    let url = format!("{}/pony", registry.url.replace("http", "oci"));
    assert_says(&fails(&mut project.push(&url)), &["redirected an upload"]);
}

#[test]
fn a_buckets_likely_mistakes_are_named() {
    let (project, elsewhere) = (Project::new(), Server::start(|_| Reply::status(301)));
    let push = |url| fails(&mut project.push(&format!("{url}?endpoint={}", elsewhere.url)));
    assert_says(&push("s3://bucket"), &["`?region=NAME`"]);
    let said = push("s3://user:test-secret@bucket");
    assert_says(&said, &["not from the URL"]);
    assert_no_secret(&said);
}

/// Hosted registries hand out tokens by scope, hide a repository until it is pushed to, and keep
/// blobs on another host.
#[test]
fn a_registrys_token_is_fetched_by_scope_and_stays_with_it() {
    let project = Project::new();
    let root = project.world.path("site");
    let storage = storage(root.clone());
    let tokens =
        Server::start(|request| match is_authorised(request, &format!("Basic {}", basic())) {
            true if request.path.contains("%2Cpush") => Reply::ok(r#"{ "token": "granted-push" }"#),
            true => Reply::ok(r#"{ "access_token": "granted-pull" }"#),
            false => Reply::status(401),
        });
    let (storage_url, challenge) =
        (storage.url.clone(), format!(r#"Bearer Realm="{}/token", service=mock"#, tokens.url));
    let registry = Server::start(move |request| {
        let is_read = matches!(&*request.method, "GET" | "HEAD");
        if !(is_authorised(request, "Bearer granted-push")
            || is_read && root.exists() && is_authorised(request, "Bearer granted-pull"))
        {
            Reply::status(401).header("WWW-Authenticate", &challenge)
        } else if request.method == "POST" {
            Reply::status(202)
                .header("Location", format!("{storage_url}/uploads/{}", request.number))
        } else if let Some((_, wanted)) = request.path.split_once("/blobs/sha256:") {
            let mut uploads = root.join("uploads").read_dir().into_iter().flatten().flatten();
            let found = uploads
                .find(|upload| fs::read(upload.path()).is_ok_and(|bytes| sha256(&bytes) == wanted));
            found.map_or(Reply::status(404), |upload| {
                Reply::status(307).header(
                    "Location",
                    format!("{storage_url}/hop/uploads/{}", upload.file_name().display()),
                )
            })
        } else {
            Reply::folder(request, &root)
        }
    });
    project
        .world
        .write("auth.json", json!({ "auths": { &registry.url: { "auth": basic() } } }).to_string());
    round_trip(
        &project,
        &format!("{}/pony", registry.url.replace("http", "oci")),
        &[("REGISTRY_AUTH_FILE", "auth.json")],
    );
    assert_eq!(tokens.requests()[0].path, "/token?scope=repository%3Apony%3Apull&service=mock");
    assert_saw_no_login(&storage);
}

#[test]
fn an_endpoint_that_only_the_manifest_names_gets_no_aws_login() {
    let project = Project::new();
    ok(&mut project.push("site/bucket/pony"));
    let server = Server::folder(project.world.path("site"));
    let cache = format!("[cache]\nurls = ['s3://bucket/pony?endpoint={}']\n", server.url);
    project.world.manifest(project.world.read("ponypack.toml") + &cache);
    let login = [("AWS_ACCESS_KEY_ID", USER), ("AWS_SECRET_ACCESS_KEY", PASSWORD)];
    let has_seen_login = || server.requests().iter().any(|request| request.path.contains("X-Amz"));
    assert_says(&project.assert_served(project.pull("").envs(login)), &["`AWS_ENDPOINT_URL`"]);
    assert!(!has_seen_login());
    project.run(project.pull("").envs(login).env("AWS_ENDPOINT_URL", &server.url));
    assert!(has_seen_login());
}
