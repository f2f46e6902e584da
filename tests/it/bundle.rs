//! The default bundle, from real inputs.

use crate::support::*;

#[test]
#[cfg_attr(not(real_inputs), ignore = "needs PONYPACK_TEST_INPUTS")]
fn the_default_bundle_verifies() {
    let verified = World::new().ok(["verify".as_ref(), default_bundle().as_os_str()]);
    assert_says(
        &verified.stdout,
        &["dynamic link in ponyc's order", "static link in ponyc's order"],
    );
    assert!(!verified.stdout.contains("not run"));
}
