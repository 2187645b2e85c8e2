//! Each version's own headers and interpreter say what we must find.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::line_tables::line_at;
use crate::shared::cpython::*;

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// As Python spells it: `3.13t`.
fn version_of(layout: &Layout) -> String {
    format!("3.{}{}", layout.minor_version, if layout.is_free_threaded { "t" } else { "" })
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}; .ci/run installs it"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn offsets(layout: &Layout) -> BTreeMap<&'static str, usize> {
    macro_rules! fields {
        ($($field:ident)*) => { vec![$((stringify!($field), layout.$field)),*] };
    }
    let mut all = fields!(thread_id kernel_id cframe cframe_previous innermost_frame frame_caller frame_code frame_instruction
        frame_entry frame_copy code_copies code_name code_file code_first_line code_lines code_version bytecode object_type
        object_length type_name bytes_content text_hash text_state text_width_bit ascii_content wide_content told_thread_id
        told_instruction told_bytecode);
    all.extend([("gil_holder_before", GIL_HOLDER_BEFORE), ("gil_mutex", GIL_MUTEX), ("gil_hand_over", GIL_HAND_OVER)]);
    all.extend((layout.minor_version >= 12).then_some(("first_owner_of_entries", FIRST_OWNER_OF_ENTRIES.into())));
    all.into_iter().filter(|&(_, offset)| offset != ABSENT).collect()
}

#[test]
#[ignore = "needs each version of CPython, from conda-forge"]
fn the_offsets_are_those_of_each_versions_headers() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("layout");
    for layout in &LAYOUTS {
        let version = version_of(layout);
        let headers = repository(&format!("target/cpython/{version}/include/python{version}"));
        let mut compile = Command::new("cc");
        for subfolder in ["", "internal", "internal/mimalloc"] {
            compile.arg("-I").arg(headers.join(subfolder));
        }
        output_of(compile.arg(repository("tests/programs/cpython_layout.c")).arg("-o").arg(&program));
        let printed = output_of(&mut Command::new(&program));
        let printed = printed.lines().filter_map(|line| line.split_once(' '));
        let expected = BTreeMap::from_iter(printed.map(|(name, offset)| (name, offset.parse().unwrap())));
        assert_eq!(offsets(layout), expected, "{version}");
    }
}

#[test]
#[ignore = "needs each version of CPython, from conda-forge"]
fn every_instruction_of_a_large_module_has_the_line_that_python_gives_it() {
    for layout in LAYOUTS.iter().filter(|layout| !layout.is_free_threaded) {
        let python = repository(&format!("target/cpython/{}/bin/python", version_of(layout)));
        let printed = output_of(Command::new(python).arg(repository("tests/programs/python/line_tables.py")));
        let codes: Vec<(u32, Vec<u8>, Vec<Option<u32>>)> = serde_json::from_str(&printed).unwrap();
        assert!(codes.len() > 100);
        for (first_line, table, lines) in codes {
            let found =
                (0..lines.len() as u64).map(|index| line_at(layout.minor_version, &table, first_line, 2 * index));
            assert_eq!(Vec::from_iter(found), lines, "3.{}, line {first_line}", layout.minor_version);
        }
    }
}
