use ponypack::lock::{Lock, Package, Request};
use ponypack::project::Document;
use ponypack::tree::Digest;
use proptest::prelude::*;

use crate::support::*;

fn lock_of(names: &[String]) -> Lock {
    let pin = |name: &String| {
        let package = Package {
            name: name.clone(),
            version: "1".into(),
            file: None,
            sha256: Digest::of(name.as_bytes()),
            license: None,
        };
        (Request::Debian { arch: "amd64".into(), names: vec![name.clone()] }, vec![package])
    };
    Lock { pins: names.iter().map(pin).collect(), ..Lock::default() }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_lock_reads_back_and_does_not_depend_on_the_order_of_requests(
        (names, shuffled) in prop::collection::vec(any::<String>(), 0..6).prop_flat_map(|names| (Just(names.clone()), Just(names).prop_shuffle()))
    ) {
        let text = lock_of(&names).to_toml();
        prop_assert_eq!(&text, &lock_of(&shuffled).to_toml());
        prop_assert_eq!(Lock::parse(&Document::embedded("lock", &text)).unwrap(), lock_of(&names));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4, ..seeded() })]

    #[test]
    fn a_lock_does_not_depend_on_the_order_in_which_it_grew(
        order in Just(vec!["a", "b", "c", "d"]).prop_shuffle()
    ) {
        let (world, mut manifest) = (World::new(), String::new());
        for name in order {
            let file = world.write(name, name);
            manifest += &format!("[source.{name}]\nurl = 'file://{}'\n", file.display());
            world.manifest(&manifest);
            world.ok(["lock"]);
        }
        let grown = world.read("ponypack.lock");
        std::fs::remove_file(world.path("ponypack.lock")).unwrap();
        world.ok(["lock"]);
        prop_assert_eq!(grown.matches("file://").count(), 4);
        prop_assert_eq!(grown, world.read("ponypack.lock"));
    }
}

#[test]
fn the_embedded_lock_is_as_ponypack_writes_it_and_names_no_registry_address() {
    let text = include_str!("../../manifests/default/ponypack.lock");
    assert_eq!(Lock::parse(&Document::embedded("lock", text)).unwrap().to_toml(), text);
    assert!(!text.contains("://"));
}
