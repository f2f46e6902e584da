//! Logins, from where the AWS tools and Docker keep them. None of these types can be printed.

use std::io::Write;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use rusty_s3::Credentials;
use serde_json::Value;

use crate::net::login::{Login, read_settings, variable};

pub fn aws() -> Option<Credentials> {
    let from = |get: &dyn Fn(&str) -> Option<String>| {
        let (key, secret) = (get("aws_access_key_id")?, get("aws_secret_access_key")?);
        Some(match get("aws_session_token") {
            Some(token) => Credentials::new_with_token(key, secret, token),
            None => Credentials::new(key, secret),
        })
    };
    from(&|name| variable(&name.to_uppercase())).or_else(|| from(&aws_profile))
}

pub fn aws_region() -> Option<String> {
    variable("AWS_REGION")
        .or_else(|| variable("AWS_DEFAULT_REGION"))
        .or_else(|| aws_profile("region"))
}

pub fn aws_endpoint() -> Option<String> {
    variable("AWS_ENDPOINT_URL_S3")
        .or_else(|| variable("AWS_ENDPOINT_URL"))
        .or_else(|| aws_profile("endpoint_url"))
}

fn aws_profile(setting: &str) -> Option<String> {
    let profile = variable("AWS_PROFILE").unwrap_or_else(|| "default".into());
    let files =
        [("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"), ("AWS_CONFIG_FILE", ".aws/config")];
    files.into_iter().find_map(|(name, in_home)| {
        profile_setting(&read_settings(variable(name), in_home)?, &profile, setting)
    })
}

pub fn profile_setting(text: &str, profile: &str, setting: &str) -> Option<String> {
    let headings = [format!("[{profile}]"), format!("[profile {profile}]")];
    let lines = text.lines().map(str::trim);
    let section = lines.skip_while(|line| !headings.iter().any(|heading| heading == line)).skip(1);
    let mut pairs =
        section.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
    pairs.find(|(name, _)| name.trim() == setting).map(|(_, value)| value.trim().to_owned())
}

/// What `docker login` saved for `registry`: a host with its port, or a URL.
pub fn registry(registry: &str) -> Option<Login> {
    let docker = || variable("DOCKER_CONFIG").map(|folder| format!("{folder}/config.json"));
    let settings =
        read_settings(variable("REGISTRY_AUTH_FILE").or_else(docker), ".docker/config.json")?;
    let settings: Value = serde_json::from_str(&settings).ok()?;
    let helper = settings["credHelpers"][registry].as_str().or(settings["credsStore"].as_str());
    helper.and_then(|helper| ask_helper(helper, registry)).or_else(|| {
        let is_ours = |name: &str| host_of(name) == host_of(registry);
        let (_, saved) = settings["auths"].as_object()?.iter().find(|(name, _)| is_ours(name))?;
        let pair = String::from_utf8(BASE64_STANDARD.decode(saved["auth"].as_str()?).ok()?).ok()?;
        pair.split_once(':')
            .map(|(user, password)| Login { user: user.into(), password: password.into() })
    })
}

fn host_of(name: &str) -> Option<&str> {
    name.split_once("://").map_or(name, |(_, rest)| rest).split('/').next()
}

fn ask_helper(helper: &str, registry: &str) -> Option<Login> {
    let mut command = Command::new(format!("docker-credential-{helper}"));
    let mut child = command
        .arg("get")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .ok()?;
    let _ = child.stdin.take()?.write_all(registry.as_bytes());
    let answer: Value = serde_json::from_slice(&child.wait_with_output().ok()?.stdout).ok()?;
    Some(Login {
        user: answer["Username"].as_str()?.into(),
        password: answer["Secret"].as_str()?.into(),
    })
}
