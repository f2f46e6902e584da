use std::path::PathBuf;

use miette::{Result, bail};
use serde_json::json;

use super::{Context, check_outside_store, names_folder};
use crate::signing::{PASSWORD_VARIABLE, SecretKey};

/// Manage the key that signs caches and archives
#[derive(Debug, clap::Args)]
pub struct Key {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Make a minisign key pair, and print the public key
    Generate {
        /// Where the secret key goes; the public one goes to FILE.pub [default: signing.key in ponypack's home]
        file: Option<PathBuf>,
    },
}

impl Key {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let Action::Generate { file } = self.action;
        let secret = file.map_or_else(|| own_key(context), Ok)?;
        if names_folder(&secret) {
            bail!(help = "name the key's file", "`{}` is a folder", secret.display());
        }
        check_outside_store(&secret)?;
        let (key, public) = (SecretKey::generate()?, secret.with_added_extension("pub"));
        key.save(&secret, &public)?;
        context.reporter.note(format!(
            "wrote the secret key to `{}` and the public one to `{}`",
            secret.display(),
            public.display()
        ));
        let shown = key.public().to_string();
        context.print(&json!({ "public-key": shown, "id": key.public().id(), "secret-key-file": secret, "public-key-file": public }), &shown)
    }
}

/// By default a key stays out of the working folder, where it could be committed.
pub(super) fn own_key(context: &Context) -> Result<PathBuf> {
    Ok(context.store()?.home().join("signing.key"))
}

#[derive(clap::Args)]
pub struct SignArgs {
    /// Sign with this minisign secret key: its file or, in the variable, its text
    #[arg(long, value_name = "FILE", env = "PONYPACK_SIGN_KEY", hide_env_values = true)]
    sign_key: Option<String>,
}

impl SignArgs {
    pub(super) fn load(&self) -> Result<Option<SecretKey>> {
        self.sign_key.as_deref().map(load).transpose()
    }
}

pub(super) fn load(given: &str) -> Result<SecretKey> {
    Ok(SecretKey::load(given, std::env::var(PASSWORD_VARIABLE).ok())?)
}

impl std::fmt::Debug for SignArgs {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("SignArgs").finish_non_exhaustive()
    }
}
