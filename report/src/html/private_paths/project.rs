//! Tells the root of the program's project from the sources that a trace names.

use super::finder::{Finder, components};
use std::collections::{BTreeMap, BTreeSet};
use tracemill_model::Catalog;

/// Where systems and package managers put other people's code, which may be inside the project too.
const INSTALLED: [&str; 12] = [
    "/usr/include/",
    "/usr/lib",
    "/usr/share/",
    "/usr/local/include/",
    "/usr/local/lib",
    "/nix/store/",
    "/.cargo/",
    "/.rustup/",
    "/pkg/mod/",
    "/lib/python",
    "/site-packages/",
    "/node_modules/",
];

pub fn is_installed(path: &str) -> bool {
    INSTALLED.iter().any(|folder| path.contains(folder))
}

/// How many components name the user's home: 3 of `/gpfs/home/ann/solver`.
pub fn home_depth(components: &[&str]) -> Option<usize> {
    components.iter().position(|name| ["home", "Users", "users"].contains(name)).map(|position| position + 2)
}

/// The common folder of the program's sources.
///
/// A single source elsewhere would make that `/`, and every path would be shown whole. So sources are first grouped
/// by their outermost folder that could be a project, and only the group with `main`, or else the largest, counts.
pub fn root(catalog: &Catalog, finder: &Finder) -> Option<Vec<String>> {
    #[derive(Default)]
    struct Group<'a> {
        has_main: bool,
        folders: BTreeSet<Vec<&'a str>>,
    }
    let mut groups = BTreeMap::<Vec<&str>, Group>::new();
    for state in catalog.states.iter().filter(|state| !state.role.is_library) {
        // Python's profilers put the file in the function's name.
        let in_name = finder.paths_in(&state.name).into_iter().map(|found| &state.name[found]);
        for source in in_name.chain([&*state.file]).filter(|source| source.starts_with('/') && !is_installed(source)) {
            let mut folder = components(source);
            folder.pop();
            let depth = home_depth(&folder).map_or(2, |home| home + 1);
            let Some(outermost) = folder.get(..depth) else { continue };
            let group = groups.entry(outermost.to_vec()).or_default();
            group.has_main |= &*state.name == "main";
            group.folders.insert(folder);
        }
    }
    let Group { folders, .. } = groups.into_values().max_by_key(|group| (group.has_main, group.folders.len()))?;
    // What the first and the last in order have in common, all have.
    let common = folders.first()?.iter().zip(folders.last()?).take_while(|(first, last)| first == last);
    Some(common.map(|(&name, _)| name.into()).collect())
}
