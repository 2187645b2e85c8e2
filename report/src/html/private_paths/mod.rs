//! Keeps the paths of the author's machine out of a page that is made to be sent.
//!
//! ```text
//! /home/ann/solver/src/grid.c:12     src/grid.c:12      a source, from the project's root
//! /usr/include/c++/12/vector:80      vector:80          any other file, by its name
//! ```
//! A path may be anywhere: in a table, in the name of a Python function, in an argument or in a warning. So this goes
//! through every text of the finished page, which also covers whatever is added to the page later.

mod finder;
mod project;
#[cfg(test)]
mod tests;

use finder::{Finder, components};
use serde_json::Value as Json;
use tracemill_model::Catalog;

pub struct PrivatePaths {
    finder: Finder,
    /// The components of the project's root, if the trace tells it.
    root: Option<Vec<String>>,
}

impl PrivatePaths {
    /// `files` are those that the command line names.
    pub fn new(catalog: &Catalog, files: &[String]) -> Self {
        let of_states = catalog.states.iter().flat_map(|state| [&*state.file, &*state.object]);
        let finder = Finder::knowing(files.iter().map(String::as_str).chain(of_states));
        Self { root: project::root(catalog, &finder), finder }
    }

    pub fn hide_in(&self, data: &mut Json) {
        match data {
            Json::String(text) if text.contains(finder::SEPARATORS) => *text = self.hidden(text),
            Json::Array(items) => {
                for item in items {
                    self.hide_in(item);
                }
            }
            Json::Object(members) => {
                for member in members.values_mut() {
                    self.hide_in(member);
                }
            }
            _ => {}
        }
    }

    fn hidden(&self, text: &str) -> String {
        let mut shown = String::new();
        let mut rest = 0;
        for found in self.finder.paths_in(text) {
            shown.push_str(&text[rest..found.start]);
            rest = found.end;
            shown.push_str(&self.short_form(&text[found]));
        }
        shown + &text[rest..]
    }

    fn short_form(&self, path: &str) -> String {
        let components = components(path);
        if let Some(root) = &self.root
            && let Some((start, inside)) = components.split_at_checked(root.len())
            && start == root
            && !inside.is_empty()
            && !project::is_installed(path)
        {
            return inside.join("/");
        }
        match components.last() {
            _ if project::home_depth(&components) == Some(components.len()) => "~".into(),
            // Alone, the end of a pattern would match far more than the whole did. A text that was cut still shows it.
            Some(name) if name.contains('*') || path.starts_with('…') => format!("…/{name}"),
            Some(name) => (*name).into(),
            None => "…".into(),
        }
    }
}
