use std::path::PathBuf;

use tempfile::TempDir;

use super::*;
use crate::blocks::BLOCK_SIZE;
use crate::blocks::samples::{Sample, noise};
use crate::events::Reporter;
use crate::net::Net;
use crate::signing::SecretKey;
use crate::tree::{Digest, Tree};

const PROGRAM_SIZE: usize = BLOCK_SIZE + 12345;

struct Fixture {
    folder: TempDir,
    net: Net,
    key: SecretKey,
}

impl Fixture {
    fn new() -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            net: Net::new(true, Default::default()),
            key: SecretKey::generate().unwrap(),
        }
    }

    fn remote(&self) -> Box<dyn Remote + '_> {
        connect(&url::Url::from_file_path(self.folder.path()).unwrap(), &self.net).unwrap()
    }

    /// Each push starts afresh, as one from a new CI machine does.
    fn push(&self, sample: &Sample) -> u64 {
        let Sample { tree, root, .. } = sample;
        let offer = Offer {
            key: tree.digest(),
            name: "sample",
            series: Digest([0; 32]),
            record: ().into(),
            tree,
            root,
        };
        let (remote, scratch, reporter) =
            (self.remote(), TempDir::new().unwrap(), Reporter::default());
        let mut pusher = Pusher::new(&*remote, &self.key, &[], scratch.path(), &reporter);
        pusher.push(offer, &LocalFiles::default()).unwrap().bytes_sent
    }

    fn sealed(&self, sample: &Sample) -> Vec<u8> {
        self.remote().entry(&sample.tree.digest().to_string()).unwrap().unwrap()
    }

    fn pull(&self, sample: &Sample, held: &[&Sample]) -> Result<u64, CacheError> {
        let (entry, _) = Entry::open(&self.sealed(sample), &[self.key.public()])?;
        let mut local = LocalFiles::default();
        held.iter().for_each(|held| local.add(&held.tree, &held.root, Standing::Stored));
        let to = TempDir::new().unwrap();
        let bytes = pull(
            &*self.remote(),
            &entry,
            &local,
            to.path(),
            &Reporter::default().task("pulling", "sample"),
        )?;
        assert_eq!(Tree::scan(to.path()).unwrap(), sample.tree);
        Ok(bytes)
    }

    fn blobs(&self) -> Vec<PathBuf> {
        self.folder
            .path()
            .join("v1/blobs")
            .read_dir()
            .unwrap()
            .map(|blob| blob.unwrap().path())
            .collect()
    }
}

/// Two programs that embed the same code at different addresses, and a library of other code.
fn release(version: u8) -> Sample {
    let program = |name: &str, distance: u8| {
        let mut code = noise("shared", PROGRAM_SIZE);
        code.iter_mut()
            .step_by(64)
            .for_each(|address| *address = address.wrapping_add(distance + version));
        [noise(name, 1000 + usize::from(version)), code].concat()
    };
    let library = noise("library", 1 << 20);
    Sample::new(&[
        ("bin/one", &program("one", 0)),
        (&format!("bin/{version}/two"), &program("two", 16)),
        ("lib/fixed", &library),
        ("version", &[version]),
    ])
}

#[test]
fn shared_code_travels_once_and_an_upgrade_sends_little() {
    let (cache, old, new) = (Fixture::new(), release(1), release(2));
    cache.push(&old);
    assert_eq!(cache.push(&old), 0);
    assert!(cache.push(&new) < new.tree.size() / 2, "the library is not sent again");
    let cold = cache.pull(&new, &[]).unwrap();
    assert!(cold < new.tree.size() * 6 / 10, "{cold}");
    let upgrade = cache.pull(&new, &[&old]).unwrap();
    assert!(upgrade < cold / 20, "{upgrade}");
    assert_eq!(cache.pull(&new, &[&new]).unwrap(), 0);

    for name in ["bin/one", "lib/fixed"] {
        fs_err::write(old.root.join(name), noise("rot", 2 * PROGRAM_SIZE)).unwrap();
    }
    assert_eq!(cache.pull(&new, &[&old]).unwrap(), cold, "damaged local files are passed over");
}

#[test]
fn any_damage_to_an_entry_is_refused() {
    let (cache, sample) = (Fixture::new(), Sample::new(&[]));
    cache.push(&sample);
    let (sealed, trusted) = (cache.sealed(&sample), [cache.key.public()]);
    assert!(Entry::open(&sealed, &trusted).is_ok());
    assert!(Entry::open(&sealed, &[SecretKey::generate().unwrap().public()]).is_err());
    for at in (0..sealed.len()).step_by(5) {
        let mut flipped = sealed.clone();
        flipped[at] ^= 1;
        assert!(Entry::open(&flipped, &trusted).is_err(), "{at}");
        assert!(Entry::open(&sealed[..at], &trusted).is_err(), "{at}");
    }
}

#[test]
fn any_damage_to_a_blob_is_refused_and_a_push_restores_a_lost_one() {
    let (cache, sample) = (Fixture::new(), Sample::new(&[("file", b"genuine")]));
    cache.push(&sample);
    let [path] = &cache.blobs()[..] else { panic!("small files share a blob") };
    let good = fs_err::read(path).unwrap();
    let other = Fixture::new();
    other.push(&Sample::new(&[("file", b"altered")]));
    let mut cases = vec![fs_err::read(&other.blobs()[0]).unwrap(), [&good[..], b"\0"].concat()];
    for at in 0..good.len() {
        let mut flipped = good.clone();
        flipped[at] ^= 1;
        cases.extend([flipped, good[..at].to_vec()]);
    }
    for bad in cases {
        fs_err::write(path, bad).unwrap();
        assert!(cache.pull(&sample, &[]).unwrap_err().is_damage());
    }
    assert!(cache.push(&sample) > 0);
    cache.pull(&sample, &[]).unwrap();
}
