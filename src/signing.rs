//! Keys and signatures in minisign's format.

use std::fmt;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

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
    #[diagnostic(help(
        "`ponypack key generate` makes one; a key's password goes in `{PASSWORD_VARIABLE}`"
    ))]
    BadSecretKey { reason: String },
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
        let opened = boxed.clone().into_unencrypted_secret_key().or_else(|error| match password {
            Some(password) => boxed.into_secret_key(Some(password)),
            None => Err(error),
        });
        let sk = opened.map_err(|error| bad(&error))?;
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
        }
        match trusted.iter().find(|key| key.0.keynum() == boxed.keynum()) {
            Some(key) => Ok(Self { boxed, key }),
            None => Err(SigningError::UnknownKey { id: key_id(boxed.keynum()) }),
        }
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
