//! Keeps what planning has read of a compiler, so that a gigabyte of it is not read again.

use std::io;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::PonycError;
use crate::os;
use crate::plan::{Action, Inspection, Inspector, Step};
use crate::session::{Session, SessionError};
use crate::tree::{Digest, Tree};

/// Raise it when the same files would give other answers.
const READER: u32 = 3;

/// What `work` gives for `subject`, kept until `stamp` changes.
pub(super) fn remember<T: Serialize + DeserializeOwned, E: From<io::Error>>(
    session: &Session,
    subject: &impl Serialize,
    stamp: &impl Serialize,
    work: impl FnOnce() -> Result<T, E>,
) -> Result<T, E> {
    #[derive(Serialize, Deserialize)]
    struct Memo<T> {
        stamp: Digest,
        value: T,
    }
    let folder = session.store.home().join("compilers/v1");
    let path = folder.join(Digest::of_value(subject).to_string());
    let stamp = Digest::of_value(&(env!("CARGO_PKG_VERSION"), READER, stamp));
    let kept =
        fs_err::read(&path).ok().and_then(|json| serde_json::from_slice::<Memo<T>>(&json).ok());
    if let Some(memo) = kept.filter(|memo| memo.stamp == stamp) {
        return Ok(memo.value);
    }
    let memo = Memo { stamp, value: work()? };
    fs_err::create_dir_all(&folder)?;
    os::write_atomically(&path, &serde_json::to_vec(&memo).map_err(io::Error::from)?)?;
    Ok(memo.value)
}

/// What `read` finds in the files of `subject`. `question` is all else that it depends on.
///
/// The answer is a store entry, so a cache that has it spares those files.
pub(super) fn inspect<T: Serialize + DeserializeOwned>(
    session: &Session,
    subject: Arc<Step>,
    question: &impl Serialize,
    read: impl Fn(&std::path::Path, &Tree) -> Result<T, PonycError> + Send + Sync + 'static,
) -> Result<T, SessionError> {
    let inspector = Inspector(Box::new(move |root, tree| {
        let answer = read(root, tree)?;
        Ok(serde_json::to_vec(&answer).map_err(|error| PonycError::Io(error.into()))?)
    }));
    let (name, question) =
        (format!("{}-facts", subject.name), Digest::of_value(&(READER, question)));
    let step = Step::new(&name, Action::Inspect(Inspection { subject, question, inspector }));
    session.consult(&step);
    // An answer from a cache holds only for those who trust its signer.
    let keys = Vec::from_iter(session.caches.all_keys().iter().map(ToString::to_string));
    remember(session, &("inspection", step.key), &keys, || {
        let entry = session.executor()?.realise(&step)?;
        let answer = fs_err::read(entry.path().join(Inspection::ANSWER))?;
        Ok(serde_json::from_slice(&answer).map_err(io::Error::from)?)
    })
}
