//! Every kind of anomaly in the code is in `docs/anomalies.md`, and is named by a test.

use crate::support::*;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

const INTRODUCTION: &str = "# Anomalies

Each repair of a damaged trace, and each loss to a format, is counted under one of these names. A run prints a warning for
each kind that it met, `--stats=anomalies` lists them, and `--strict` makes them errors. A module may add its own.

This page is made from the code, by `UPDATE_DOCS=1 cargo test --test cli anomaly_list`.

| Kind | What happened, and what to do |
|---|---|
";

fn rust_files(path: &Path) -> Vec<PathBuf> {
    match path.is_dir() {
        true => entries(path).iter().flat_map(|entry| rust_files(entry)).collect(),
        false => Vec::from_iter(path.extension().filter(|extension| *extension == "rs").map(|_| path.into())),
    }
}

/// The text of each of the product's files, and that of all tests.
fn sources() -> (Vec<String>, String) {
    let read = |path: &Path| std::fs::read_to_string(path).unwrap();
    let mut tests: String = rust_files(&repository("tests/cli")).iter().map(|path| read(path)).collect();
    let mut product = Vec::new();
    let crates = entries(&repository("")).into_iter().chain([repository("")]);
    for path in crates.flat_map(|folder| rust_files(&folder.join("src"))) {
        // The starts of a user's plugin report anomalies of their own.
        if path.parent().is_some_and(|folder| folder.ends_with("templates")) {
            continue;
        }
        let mut text = read(&path);
        let is_all_tests = path.strip_prefix(repository("")).unwrap().to_string_lossy().contains("tests");
        let first_test = if is_all_tests { 0 } else { text.find("mod tests {").unwrap_or(text.len()) };
        tests += &text.split_off(first_test);
        product.push(text);
    }
    (product, tests)
}

/// The string that a text begins with, and what follows it.
fn literal(text: &str) -> Option<(&str, &str)> {
    text.trim_start().strip_prefix('"')?.split_once('"')
}

/// What is filled in at run time becomes an ellipsis.
fn without_placeholders(format: &str) -> String {
    let mut pieces = format.split('{');
    let first = pieces.next().unwrap().to_owned();
    pieces.fold(first, |text, piece| format!("{}…{}", text.trim_end_matches('…'), piece.split_once('}').unwrap().1))
}

/// The advice of each kind: in `Anomaly { kind: …, advice: … }` or in `.anomaly(…, …)`.
fn kinds(product: &[String]) -> BTreeMap<&str, BTreeSet<String>> {
    let mut kinds = BTreeMap::<_, BTreeSet<_>>::new();
    for text in product {
        for (position, opening) in text.match_indices("Anomaly {").chain(text.match_indices(".anomaly(")) {
            let fields = text[position + opening.len()..].trim_start().trim_start_matches("kind:");
            let Some((kind, rest)) = literal(fields) else { continue };
            let advice = match literal(rest.trim_start_matches([',', ' ', '\n']).trim_start_matches("advice:")) {
                Some((advice, _)) => advice.into(),
                None => {
                    let made =
                        text[..position].rsplit_once("advice =").and_then(|(_, rest)| rest.split_once("format!("));
                    let format = made.and_then(|(_, rest)| literal(rest));
                    without_placeholders(
                        format.unwrap_or_else(|| panic!("{kind}: no `advice = format!(…)` above it")).0,
                    )
                }
            };
            kinds.entry(kind).or_default().insert(advice);
        }
    }
    assert!(kinds.len() > 70, "only {} kinds were found", kinds.len());
    kinds
}

#[test]
fn the_page_of_anomalies_is_current() {
    let (product, _) = sources();
    let mut page = INTRODUCTION.to_owned();
    for (kind, advice) in kinds(&product) {
        page += &format!("| `{kind}` | {} |\n", Vec::from_iter(advice).join("<br>"));
    }
    let path = repository("docs/anomalies.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "run: UPDATE_DOCS=1 cargo test --test cli anomaly_list");
}

#[test]
fn every_kind_of_anomaly_has_a_test() {
    let (product, tests) = sources();
    let untested = Vec::from_iter(kinds(&product).into_keys().filter(|kind| !tests.contains(&format!("\"{kind}\""))));
    assert!(untested.is_empty(), "provoke these, as anomalies.rs does: {untested:?}");
}
