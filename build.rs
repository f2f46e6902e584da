fn main() {
    // The recipes are embedded by a macro, which cannot tell Cargo about added files.
    println!("cargo::rerun-if-changed=recipes");
}
