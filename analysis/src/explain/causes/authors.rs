//! Whose code each call path is in: the user's, or a library's, which the user knows by its caller.

use super::folding::is_placeholder;
use tracemill_model::{Catalog, Language, StateInfo};
use tracemill_sdk::Class;

#[derive(Clone, Copy, Default)]
pub struct Authorship {
    pub is_library: bool,
    /// It is a library's, and is only named as part of a caller.
    pub is_merged: bool,
    /// The innermost of the program's own frames up to here, if any.
    own: Option<Own>,
    is_under_python: bool,
    is_in_start: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Own {
    /// A program may itself be an installed package. That is the outermost one, until code of the user's comes.
    Package(u32),
    User,
}

impl Authorship {
    fn of_callee(self, state: &StateInfo, is_placeholder: bool) -> Self {
        let role = state.role;
        let is_python = role.language == Language::Python;
        let is_main_package = role.package != 0 && self.own.is_none_or(|own| own == Own::Package(role.package));
        // Native code that Python calls is some library's, unless it was built here with its source.
        let is_extension = self.is_under_python && !is_python && state.file.is_empty() && state.class == Class::Work;
        let is_library = match () {
            () if role.is_start => self.is_in_start,
            () if is_main_package && !self.is_in_start => false,
            () => role.is_library || (is_extension && !is_placeholder),
        };
        let is_users = !is_library && !is_placeholder && !role.is_start && !role.is_command();
        let own = is_users.then_some(if is_main_package { Own::Package(role.package) } else { Own::User });
        Self {
            is_library,
            is_merged: false,
            own: own.or(self.own),
            is_under_python: self.is_under_python || is_python,
            is_in_start: role.is_start || (self.is_in_start && !(is_users && is_python)),
        }
    }
}

/// By path.
pub fn of_paths(catalog: &Catalog) -> Vec<Authorship> {
    let mut paths = vec![Authorship::default(); catalog.paths.len()];
    let mut has_named_caller = vec![false; catalog.paths.len()];
    for (index, path) in catalog.paths.iter().enumerate().skip(1) {
        let (Some(state), parent) = (path.state, path.parent.index()) else { continue };
        let caller = paths[parent];
        let mut own = caller.of_callee(&catalog[state], is_placeholder(catalog, index));
        has_named_caller[index] = has_named_caller[parent] || !(caller.is_library || is_placeholder(catalog, parent));
        let is_native_under_python = caller.is_under_python && catalog[state].role.language != Language::Python;
        own.is_merged = own.is_library && (has_named_caller[index] || is_native_under_python);
        paths[index] = own;
    }
    paths
}
