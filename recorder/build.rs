//! Compiles the library that `record` injects, so that the crate can embed it.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    for path in ["inject", "src/codes.rs", "src/part.rs", "src/clock.rs"] {
        println!("cargo::rerun-if-changed={path}");
    }
    println!("cargo::rustc-check-cfg=cfg(can_record)");
    let variable = |name: &str| env::var(name).unwrap_or_default();
    let supported = variable("CARGO_CFG_TARGET_OS") == "linux"
        && variable("CARGO_CFG_TARGET_ENV") == "gnu"
        && variable("CARGO_CFG_TARGET_ENDIAN") == "little"
        && variable("CARGO_CFG_TARGET_POINTER_WIDTH") == "64";
    if !supported {
        return;
    }
    println!("cargo::rustc-cfg=can_record");

    let mut rustc = Command::new(variable("RUSTC"));
    rustc
        .args(["inject/lib.rs", "--crate-name=tracemill_inject", "--crate-type=cdylib"])
        .args(["--edition=2024", "--cfg=can_record", "--target", &variable("TARGET")])
        .args(["-Copt-level=3", "-Ccodegen-units=1", "-Cpanic=abort", "-Cstrip=symbols"])
        // Thread destructors and driver callbacks point into the library until the process ends.
        .args(["-Clink-arg=-Wl,-z,nodelete", "-o"])
        .arg(PathBuf::from(variable("OUT_DIR")).join("inject.so"));
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    let status = rustc.status().expect("rustc could not be started");
    assert!(status.success(), "the injected library did not compile");
}
