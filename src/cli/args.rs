//! The command line. Each command's own arguments stand beside its code.

use std::any::TypeId;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use url::Url;

use crate::sandbox::Isolation;
use crate::session::Choices;

/// Builds, checks, installs and packs the toolchain of ponyc, the Pony compiler
#[derive(Debug, Parser)]
#[command(name = "ponypack", version, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

impl Cli {
    pub fn as_typed() -> Self {
        let matches = with_home_in_paths(Self::command()).try_get_matches();
        let matches = matches.unwrap_or_else(|error| with_fitting_tip(error).exit());
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }
}

/// clap's tip for an unknown argument, to put it after `--`, is right for `run` alone.
fn with_fitting_tip(mut error: clap::Error) -> clap::Error {
    if error.kind() != ErrorKind::UnknownArgument {
        return error;
    }
    let is_flag =
        error.get(ContextKind::InvalidArg).is_some_and(|word| word.to_string().starts_with('-'));
    let matches = Cli::command().ignore_errors(true).try_get_matches().unwrap_or_default();
    let tip = match matches.subcommand_name() {
        None | Some("run") => return error,
        Some("cover") if is_flag => {
            Some("give a flag for ponyc as '--ponyc-flag=FLAG', and one for the program after '--'")
        }
        Some("install") if !is_flag => {
            Some("name a compiler with '--ponyc', or a packed bundle with '--archive'")
        }
        Some(_) => None,
    };
    error.remove(ContextKind::Suggested);
    if let Some(tip) = tip {
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

/// A shell leaves the `~` of `--out=~/dist` alone, which would make a folder of that name.
fn with_home_in_paths(command: clap::Command) -> clap::Command {
    command.mut_subcommands(with_home_in_paths).mut_args(|argument| {
        if argument.get_value_parser().type_id() != TypeId::of::<PathBuf>() {
            return argument;
        }
        argument
            .value_parser(PathBufValueParser::new().try_map(|path| crate::os::expand_home(&path)))
    })
}

#[derive(Debug, Subcommand)]
pub enum Command {
    Build(super::build::Build),
    Verify(super::verify::Verify),
    Libs(super::libs::Libs),
    Run(super::shell::Run),
    Env(super::shell::Env),
    Pack(super::pack::Pack),
    Cache(super::cache::Cache),
    Key(super::key::Key),
    Install(super::prefix::Install),
    List(super::prefix::List),
    Switch(super::prefix::Switch),
    Rollback(super::prefix::Rollback),
    Uninstall(super::prefix::Uninstall),
    Init(super::project::Init),
    Lock(super::project::Lock),
    Fetch(super::project::Fetch),
    Cover(super::cover::Cover),
    Why(super::explain::Why),
    Log(super::explain::Log),
    Doctor(super::upkeep::Doctor),
    Gc(super::upkeep::Gc),
    Repair(super::upkeep::Repair),
    Completions(super::manual::Completions),
    Manual(super::manual::Manual),
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The manifest [default: the nearest ponypack.toml upwards, else the embedded one]
    #[arg(long, global = true, value_name = "FILE")]
    pub manifest: Option<PathBuf>,
    /// The folder of the store and all other state
    #[arg(long, global = true, env = "PONYPACK_HOME", hide_env_values = true, value_name = "DIR")]
    pub home: Option<PathBuf>,
    /// Use no network
    #[arg(long, global = true)]
    pub offline: bool,
    /// Fail rather than add to the lock file
    #[arg(long, global = true)]
    pub locked: bool,
    /// A binary cache to ask before building: a folder, or an https:, s3: or oci: URL; may be repeated
    #[arg(long, global = true, env = "PONYPACK_CACHE", hide_env_values = true, value_name = "URL")]
    pub cache: Vec<String>,
    /// A public key, or its file, whose signature on caches and archives is trusted; may be repeated
    #[arg(
        long,
        global = true,
        env = "PONYPACK_TRUSTED_KEY",
        hide_env_values = true,
        value_name = "KEY"
    )]
    pub trusted_key: Vec<String>,
    /// A folder or URL that serves inputs by hash, such as another machine's `downloads`
    #[arg(long, global = true, env = "PONYPACK_MIRROR", hide_env_values = true, value_name = "URL", value_parser = location)]
    pub mirror: Vec<Url>,
    /// The address under which conda channels are found
    #[arg(long, global = true, env = "PONYPACK_CONDA_MIRROR", hide_env_values = true, value_name = "URL", value_parser = location)]
    pub conda_mirror: Option<Url>,
    /// How long a connection may stay silent
    #[arg(long, global = true, env = "PONYPACK_TIMEOUT", hide_env_values = true, value_name = "SECONDS", default_value = "30", value_parser = clap::value_parser!(u64).range(1..=86_400))]
    pub timeout: u64,
    /// The most isolation to try for
    #[arg(
        long,
        global = true,
        env = "PONYPACK_MAX_ISOLATION",
        hide_env_values = true,
        value_name = "LEVEL",
        default_value = "namespaces"
    )]
    pub max_isolation: Isolation,
    /// How many cores to use [default: all]
    #[arg(long, short, global = true, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// A machine running `llvm-worker` to hand LLVM's compiles to; may be repeated
    #[arg(long, global = true, value_name = "HOST[:PORT][/JOBS]")]
    pub worker: Vec<crate::execute::Worker>,
    /// Print the result as JSON, and progress as JSON lines
    #[arg(long, global = true)]
    pub json: bool,
    /// Print only results, warnings and errors
    #[arg(long, short, global = true)]
    pub quiet: bool,
}

#[derive(Debug, Default, Args)]
pub struct BundleArgs {
    /// Add a platform to compile for; may be repeated
    #[arg(long = "target", value_name = "TARGET")]
    pub targets: Vec<String>,
    /// The platform that the bundle's programs run on [default: this machine's]
    #[arg(long)]
    pub host: Option<String>,
    /// Build LLVM, clang and lld from source
    #[arg(long)]
    pub from_source: bool,
    /// The compiler: a version, a requirement, `latest`, a built checkout, an installed tree, or an archive's path or URL
    #[arg(long, value_name = "COMPILER")]
    pub ponyc: Option<String>,
    /// The hash of the archive that is named
    #[arg(long, value_name = "HASH")]
    pub sha256: Option<crate::tree::Digest>,
    /// A stand-in for GitHub's list of ponyc's releases
    #[arg(long, env = "PONYPACK_PONYC_RELEASES", hide_env_values = true, value_name = "URL")]
    pub ponyc_releases: Option<Url>,
}

impl BundleArgs {
    pub fn is_default(&self) -> bool {
        self.targets.is_empty()
            && self.host.is_none()
            && !self.from_source
            && self.ponyc.is_none()
            && self.sha256.is_none()
    }

    pub fn choices(&self) -> Choices {
        Choices {
            host: self.host.clone(),
            targets: self.targets.clone(),
            from_source: self.from_source,
            ponyc: crate::ponyc::Choice {
                from: self.ponyc.clone(),
                sha256: self.sha256,
                releases: self.ponyc_releases.clone(),
            },
        }
    }
}

/// A URL, or a path from the working folder.
pub fn location(text: &str) -> std::io::Result<Url> {
    crate::net::location(text, |path| path.into())
}
