//! Keys and signatures in minisign's format.

use std::fmt;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use miette::Diagnostic;
use minisign::{KeyAlgorithm, KeyPair, PError, SecretKeyBox, SignatureBox};
use thiserror::Error;

use crate::os;

pub const PASSWORD_VARIABLE: &str = "PONYPACK_SIGN_PASSWORD";
const KEY_FILE_START: &str = "untrusted comment:";
/// The untrusted comment of our signatures, and the start of their trusted one.
const MARK: &str = "ponypack";

#[derive(Debug, Error, Diagnostic)]
pub enum SigningError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("`{}` already exists", path.display())]
    #[diagnostic(help("choose another name; replacing a key would orphan all that it has signed"))]
    Exists { path: PathBuf },
    // What was given is not shown, since it may be a secret in the wrong place.
    #[error(
        "the signing key is neither a readable file nor the text of a minisign secret key: {reason}"
    )]
    #[diagnostic(help("`ponypack key generate` makes one"))]
    BadSecretKey { reason: String },
    #[error("the signing key is encrypted, and its password is {0}")]
    #[diagnostic(help("put its password in `{PASSWORD_VARIABLE}`"))]
    Password(&'static str),
    #[error("the signing key is not an Ed25519 key")]
    #[diagnostic(help(
        "`ponypack key generate` makes one, which every minisign program can check"
    ))]
    OtherAlgorithm,
    #[error("a trusted key is neither a minisign public key nor a file that holds one")]
    #[diagnostic(help("give the line that `ponypack key generate` printed, or the `.pub` file"))]
    BadPublicKey,
    #[error("cannot sign: {0}")]
    Sign(String),
    #[error("its signature is missing or malformed")]
    #[diagnostic(help("download it again; if that does not help, ask its publisher"))]
    Malformed,
    #[error("the spaces, line endings or first line of its signature have been changed")]
    #[diagnostic(help("copy the signature byte for byte; in git, mark `*.minisig` as `-text`"))]
    Reformatted,
    #[error("its signature is in minisign's legacy format, which cannot be checked in one pass")]
    #[diagnostic(help("ask its publisher to sign it with `minisign -S -H`"))]
    Legacy,
    #[error("it is signed by the key {id}, which is not trusted")]
    #[diagnostic(help("if you trust the publisher, pass their public key with `--trusted-key`"))]
    UnknownKey { id: String },
    #[error("it does not match its signature")]
    #[diagnostic(help("it was changed after signing; download it again, or ask its publisher"))]
    Mismatch,
}

#[derive(Debug, Clone)]
pub struct PublicKey(minisign::PublicKey);

impl PublicKey {
    /// The name by which minisign knows the key.
    pub fn id(&self) -> String {
        key_id(self.0.keynum())
    }

    /// An empty value, such as an unset CI variable gives, is an error rather than no check.
    pub fn load_all(given: &[String]) -> Result<Vec<Self>, SigningError> {
        given.iter().map(|key| Self::load(key)).collect()
    }

    /// Takes the key itself, or the path of its file.
    pub fn load(given: &str) -> Result<Self, SigningError> {
        given.parse().or_else(|error| read_key_file(given).map_err(|_| error)?.parse())
    }
}

/// Its errors leave out the name, which may be a secret in the wrong place.
fn read_key_file(given: &str) -> io::Result<String> {
    std::fs::read_to_string(os::expand_home(Path::new(given))?)
}

fn key_id(number: &[u8]) -> String {
    number.iter().rev().map(|byte| format!("{byte:02X}")).collect()
}

impl FromStr for PublicKey {
    type Err = SigningError;

    fn from_str(text: &str) -> Result<Self, SigningError> {
        let line = text.trim().lines().last().unwrap_or_default();
        minisign::PublicKey::from_base64(line).map(Self).map_err(|_| SigningError::BadPublicKey)
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.to_base64())
    }
}

pub struct SecretKey(KeyPair);

impl SecretKey {
    /// Ed25519, since the crate's default is an algorithm that most minisign programs lack.
    pub fn generate() -> Result<Self, SigningError> {
        KeyPair::generate_unencrypted_keypair(KeyAlgorithm::Ed25519).map(Self).map_err(cannot_sign)
    }

    /// Takes the path of a key file or, as CI secrets are given, its text.
    pub fn load(given: &str, password: Option<String>) -> Result<Self, SigningError> {
        let bad =
            |reason: &dyn fmt::Display| SigningError::BadSecretKey { reason: reason.to_string() };
        let text = match given.trim_start() {
            text if text.starts_with(KEY_FILE_START) => text.into(),
            _ => read_key_file(given).map_err(|error| bad(&error))?,
        };
        let boxed = SecretKeyBox::from(text);
        let sk = match boxed.clone().into_unencrypted_secret_key() {
            Ok(sk) => sk,
            Err(error) if !is_encrypted(&boxed.to_string()) => return Err(bad(&error)),
            Err(_) => {
                let password = password.ok_or(SigningError::Password("not given"))?;
                boxed
                    .into_secret_key(Some(password))
                    .map_err(|_| SigningError::Password("wrong"))?
            }
        };
        // The other algorithm's signatures have three lines, and a cache's entry must start with four.
        if sk.algorithm() != KeyAlgorithm::Ed25519 {
            return Err(SigningError::OtherAlgorithm);
        }
        let pk = minisign::PublicKey::from_secret_key(&sk).map_err(|error| bad(&error))?;
        Ok(Self(KeyPair { pk, sk }))
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.pk.clone())
    }

    /// Writes both files, the secret one for its owner alone, and replaces neither.
    pub fn save(&self, secret: &Path, public: &Path) -> Result<(), SigningError> {
        if let Some(path) =
            [secret, public].into_iter().find(|path| path.symlink_metadata().is_ok())
        {
            return Err(SigningError::Exists { path: path.into() });
        }
        let folder = std::path::absolute(secret)?.with_file_name("");
        fs_err::create_dir_all(&folder)?;
        let mut private = tempfile::NamedTempFile::new_in(folder)?;
        private.write_all(
            &self.0.sk.to_box(Some("ponypack secret key")).map_err(cannot_sign)?.to_bytes(),
        )?;
        private.as_file().sync_all()?;
        private.persist_noclobber(secret).map_err(io::Error::from)?;
        Ok(os::write_atomically(public, &self.0.pk.to_box().map_err(cannot_sign)?.to_bytes())?)
    }

    /// Returns the text of a `.minisig` file. `subject` says what is signed, and is signed too.
    pub fn sign(&self, content: impl Read, subject: &str) -> Result<String, SigningError> {
        let comment = format!("{MARK} {subject}");
        let signature =
            minisign::sign(Some(&self.0.pk), &self.0.sk, content, Some(&comment), Some(MARK));
        Ok(signature.map_err(cannot_sign)?.into_string())
    }
}

/// A key names its algorithm in two bytes, and then `Sc` if scrypt protects it.
fn is_encrypted(key_file: &str) -> bool {
    let key = key_file.lines().nth(1).and_then(|line| BASE64_STANDARD.decode(line.trim()).ok());
    key.is_some_and(|key| key.get(2..4) == Some(b"Sc"))
}

fn cannot_sign(error: PError) -> SigningError {
    SigningError::Sign(error.to_string())
}

/// A signature that claims to be by a trusted key.
pub struct Signature<'a> {
    boxed: SignatureBox,
    pub key: &'a PublicKey,
}

impl<'a> Signature<'a> {
    pub fn parse(bytes: &[u8], trusted: &'a [PublicKey]) -> Result<Self, SigningError> {
        let text = str::from_utf8(bytes).map_err(|_| SigningError::Malformed)?;
        let boxed = SignatureBox::from_string(text).map_err(|_| SigningError::Malformed)?;
        // minisign leaves the first line and the line ends unprotected. Ours are known exactly.
        let is_ours =
            boxed.trusted_comment().is_ok_and(|comment| comment.starts_with(&format!("{MARK} ")));
        if is_ours
            && (boxed.to_string() != text
                || !boxed.untrusted_comment().is_ok_and(|comment| comment == MARK))
        {
            return Err(SigningError::Reformatted);
        } else if !boxed.is_prehashed() && boxed.algorithm() == KeyAlgorithm::Ed25519 {
            return Err(SigningError::Legacy);
        }
        match trusted.iter().find(|key| key.0.keynum() == boxed.keynum()) {
            Some(key) => Ok(Self { boxed, key }),
            None => Err(SigningError::UnknownKey { id: key_id(boxed.keynum()) }),
        }
    }

    /// The name under which the file was signed. It is to be believed once `verify` has passed.
    pub fn file_name(&self) -> Option<String> {
        let comment = self.boxed.trusted_comment().ok()?;
        // minisign parts its fields with tabs, since its names may hold spaces.
        let separator = if comment.contains('\t') { '\t' } else { ' ' };
        comment.split(separator).find_map(|field| field.strip_prefix("file:")).map(String::from)
    }

    pub fn verify(&self, content: impl Read) -> Result<(), SigningError> {
        let (quiet, echo, allow_legacy) = (true, false, false);
        minisign::verify(&self.key.0, &self.boxed, Unseekable(content), quiet, echo, allow_legacy)
            .map_err(|_| SigningError::Mismatch)
    }
}

/// The minisign crate asks for `Seek`, but uses it only to echo what it has verified.
struct Unseekable<R>(R);

impl<R: Read> Read for Unseekable<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl<R> Seek for Unseekable<R> {
    fn seek(&mut self, _: SeekFrom) -> io::Result<u64> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_whose_cache_entries_nobody_could_open_is_refused() {
        let pair = KeyPair::generate_unencrypted_keypair(KeyAlgorithm::SlhDsa).unwrap();
        let loaded = SecretKey::load(&pair.sk.to_box(None).unwrap().to_string(), None);
        assert!(matches!(loaded, Err(SigningError::OtherAlgorithm)));
    }

    /// `minisign -G` makes a key that takes a gigabyte to open, so this one's scrypt limits are lowered.
    #[test]
    fn an_encrypted_key_opens_with_its_password_alone() {
        const KEY: &str = "untrusted comment: a test's key\nRWRTY0IyylYCuQXovXjNCAXiAPGKUbzCVtWB6UarRFmRbCNSf3gAgAAAAAAAAAAAAAEAAAAAMN6BnmJg6v5erkg1XT8HbjqQ1fKa6JorTvGPRIcyhUzDjIBu41S/pCjDt62sXrtMZK/Y9pV5xrgrDgdpfNN2TvBLY/GHSMoaVrz6/1dAjEOpKOLfZucoi1onLwWGkSSInWjS9kNz/wY=\n";
        let load = |password: Option<&str>| SecretKey::load(KEY, password.map(String::from));
        assert_eq!(
            load(Some("password")).unwrap().public().to_string(),
            "RWTjoFSrEKFwcp+O4wc1YBENPZpXX/1xmQ4odd6VtwSBSR2+aGjrw/eP"
        );
        assert!(matches!(load(Some("other")), Err(SigningError::Password("wrong"))));
        assert!(matches!(load(None), Err(SigningError::Password("not given"))));
    }
}
