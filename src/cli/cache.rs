use std::net::IpAddr;
use std::path::Path;

use indicatif::DecimalBytes;
use miette::{IntoDiagnostic, Result, WrapErr, bail};

use super::args::{BundleArgs, location};
use super::key::{self, SignArgs};
use super::{Context, check_outside_store, lines};
use crate::cache::{Pushed, connect};
use crate::net::{local_path, redacted};
use crate::session::{Reach, publish};

/// Fill a binary cache, which `--cache` then reads
#[derive(Debug, clap::Args)]
pub struct Cache {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    Push(Push),
}

/// Build the bundle, then sign and upload it and its parts, skipping what is there
#[derive(Debug, clap::Args)]
struct Push {
    /// A folder, https://HOST/PATH, s3://BUCKET/PREFIX or oci://HOST/REPOSITORY
    url: String,
    /// A source or recipe to push in place of the bundle
    recipe: Option<String>,
    /// Push downloaded sources and build tools too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    sign: SignArgs,
    #[command(flatten)]
    bundle: BundleArgs,
}

impl Cache {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let Action::Push(push) = self.action;
        let url = location(&push.url).into_diagnostic()?;
        if let Some(host) = leading_host(&push.url) {
            bail!(
                help = "put `https://` or `oci://` before an address, or `./` before a new folder",
                "`{host}` looks like a host, and there is no folder of that name"
            );
        }
        if let Some(folder) = local_path(&url) {
            check_outside_store(&folder)?;
        }
        let key = match (push.sign.load()?, key::own_key(context)?) {
            (Some(key), _) => key,
            (None, own) if own.exists() => key::load(&own.to_string_lossy())?,
            _ => bail!(
                help = "run `ponypack key generate`, or name a key with `--sign-key`",
                "a cache's entries must be signed, and there is no key"
            ),
        };
        let session = context.session()?;
        // A mistake in the address must not wait for the end of a long build.
        connect(&url, &session.fetcher.net)?;
        let step = session.plan(&push.bundle.choices(), push.recipe.as_deref())?;
        let executor = session.executor()?;
        executor.realise_all(&Vec::from_iter(session.consulted().iter().chain([&step])))?;
        let reach = if push.all { Reach::Everything } else { Reach::Results };
        let pushed = publish(&session, &executor, &step, reach, &url, &key)
            .wrap_err_with(|| format!("cannot push to {}", redacted(&url)))?;
        context.reporter.note(format!("the cache is {}", redacted(&url)));
        let line = |pushed: &Pushed| match pushed.bytes_sent {
            0 => format!("present  {}", pushed.name),
            bytes => format!("pushed   {} ({})", pushed.name, DecimalBytes(bytes)),
        };
        context.print(&pushed, lines(pushed.iter().map(line)))
    }
}

/// A push creates its folder, so an address without its scheme would seem to succeed.
fn leading_host(text: &str) -> Option<&str> {
    let (first, _) = text.split_once('/').filter(|(_, rest)| !rest.is_empty())?;
    let is_domain = first.rsplit_once('.').is_some_and(|(name, ending)| {
        !name.is_empty()
            && ending.len() > 1
            && ending.bytes().all(|byte| byte.is_ascii_alphabetic())
    });
    let is_host = is_domain || first == "localhost" || first.parse::<IpAddr>().is_ok();
    (is_host && !Path::new(first).exists()).then_some(first)
}
