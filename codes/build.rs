//! The recorder compiles this crate once more, into the library that it injects.

fn main() {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::metadata=sources={}/src", std::env::var("CARGO_MANIFEST_DIR").unwrap_or_default());
}
