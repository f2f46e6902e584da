fn main() {
    // The recipes are embedded by a macro, which cannot tell Cargo about added files.
    println!("cargo::rerun-if-changed=recipes");
    // A test can show as skipped only by an attribute, so what it needs becomes a `cfg`.
    for (variable, name) in
        [("PONYPACK_TEST_INPUTS", "real_inputs"), ("PONYPACK_TEST_PONYC", "real_ponyc")]
    {
        println!("cargo::rerun-if-env-changed={variable}");
        println!("cargo::rustc-check-cfg=cfg({name})");
        if std::env::var_os(variable).is_some_and(|value| !value.is_empty()) {
            println!("cargo::rustc-cfg={name}");
        }
    }
}
