//! The injected library's layers, and which crates may depend on the recorder.

use crate::support::*;
use std::path::{Path, PathBuf};

/// From the bottom. All but the last are safe in a signal handler.
const LAYERS: [&str; 5] = ["src/shared", "inject/system", "inject/stream", "inject/stacks", "inject/hooks"];

fn files_in(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() { entries(path).iter().flat_map(|entry| files_in(entry)).collect() } else { vec![path.into()] }
}

#[test]
fn no_layer_reaches_up_and_only_the_hooks_use_the_standard_library() {
    let mut faults = Vec::new();
    for (level, layer) in LAYERS.iter().enumerate().take(LAYERS.len() - 1) {
        let above = LAYERS[level + 1..].iter().map(|upper| upper.rsplit('/').next().unwrap());
        let mut forbidden = Vec::from_iter(above.map(|upper| format!("crate::{upper}")));
        // These would hide where a name comes from.
        forbidden.extend(["crate::{", "super::super::super", "std::", "alloc::"].map(String::from));
        let files = files_in(&repository("recorder").join(layer));
        assert!(files.len() > 3, "{layer}");
        for path in files {
            // Machines with no assembly of ours take Rust's thread-locals, which need no heap either.
            let text = std::fs::read_to_string(&path).unwrap().replace("::std::thread_local!", "");
            let found = forbidden.iter().filter(|words| text.contains(words.as_str()));
            faults.extend(found.map(|words| format!("{}: {words}", path.display())));
        }
    }
    assert_eq!(faults, Vec::<String>::new());
}

#[test]
fn only_the_command_depends_on_the_recorder() {
    let manifests = entries(&repository("")).into_iter().map(|folder| folder.join("Cargo.toml"));
    let uses_recorder =
        |path: &PathBuf| std::fs::read_to_string(path).is_ok_and(|manifest| manifest.contains("\ntracemill-recorder"));
    assert_eq!(Vec::from_iter(manifests.filter(uses_recorder)), Vec::<PathBuf>::new());
}
