//! Interning: builds the catalog, within the limits on names.

use super::diagnostics::Diagnostics;
use super::palette;
use crate::settings::Settings;
use crate::{classes, roles};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use tracemill_model::*;
use tracemill_sdk::*;

const DEEP_PATH: Anomaly = Anomaly {
    kind: "deep_call_path",
    advice: "Frames deeper than 512 count as their ancestor in tables of call paths. Timelines still show them.",
};

/// What the stack needs to know of a state at every push.
#[derive(Clone, Copy)]
pub struct Traits {
    /// It is a wait that a fact may explain.
    pub waits: bool,
    pub works: bool,
    pub background: bool,
    pub mpi: bool,
    /// A user's module declared it, so a sampler knows nothing of it.
    pub annotates: bool,
}

pub struct Declarations<'a> {
    pub catalog: Catalog,
    /// Locations whose entry has changed since the catalog was last handed on.
    pub revised: Vec<Location>,
    pub traits: Vec<Traits>,
    /// Whether the module that is being called is a user's.
    pub hears_user_module: bool,
    /// Such a module has declared a state.
    pub has_annotations: bool,
    settings: &'a Settings,
    texts: FxHashMap<Arc<str>, Name>,
    text_bytes: usize,
    states: FxHashMap<(Name, Class, Name, u32, Name), State>,
    counters: FxHashMap<(Name, Name), Counter>,
    communicators: FxHashMap<(Name, Arc<[u32]>), Communicator>,
    paths: FxHashMap<(PathId, State), PathId>,
    /// By state: the parent with which it was last looked for, and their path.
    latest_paths: Vec<Option<(PathId, PathId)>>,
    /// The few states that call paths show as another.
    pub in_paths: FxHashMap<State, State>,
}

impl<'a> Declarations<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        let empty: Arc<str> = "".into();
        let root = PathInfo { parent: PathId::ROOT, state: None, names: CallPath::default() };
        Self {
            catalog: Catalog { names: vec![empty.clone()], paths: vec![root], ..Catalog::default() },
            revised: Vec::new(),
            traits: Vec::new(),
            hears_user_module: false,
            has_annotations: false,
            settings,
            texts: FxHashMap::from_iter([(empty, Name(0))]),
            text_bytes: 0,
            states: FxHashMap::default(),
            counters: FxHashMap::default(),
            communicators: FxHashMap::default(),
            paths: FxHashMap::default(),
            latest_paths: Vec::new(),
            in_paths: FxHashMap::default(),
        }
    }

    pub fn name(&mut self, text: &str, diagnostics: &mut Diagnostics) -> Name {
        if let Some(&name) = self.texts.get(text) {
            return name;
        }
        self.text_bytes += text.len();
        if !(diagnostics.within_limit(text.len().saturating_sub(1), limits::NAME_BYTES, "bytes in a name")
            && diagnostics.within_limit(self.text_bytes, limits::ALL_NAME_BYTES, "bytes in all names")
            && diagnostics.within_limit(self.texts.len(), limits::NAMES, "distinct names"))
        {
            return Name(0);
        }
        let name = Name(self.catalog.names.len() as u32);
        let text = Arc::<str>::from(text);
        self.catalog.names.push(text.clone());
        self.texts.insert(text, name);
        name
    }

    pub fn text(&self, name: Name) -> Arc<str> {
        self.catalog.names[name.index()].clone()
    }

    pub fn state(&mut self, spec: &StateSpec, diagnostics: &mut Diagnostics) -> State {
        let [name, file, object] = [spec.name, spec.file, spec.object].map(|text| self.name(text, diagnostics));
        let key = (name, spec.class, file, spec.line, object);
        if let Some(&state) = self.states.get(&key) {
            return state;
        }
        diagnostics.within_limit(self.states.len(), limits::NAMES, "distinct states");
        let class = classes::class_of(spec, &self.settings.classes);
        let renamed = self.settings.eztrace_names && !spec.eztrace_name.is_empty();
        let shown = if renamed { self.name(spec.eztrace_name, diagnostics) } else { name };
        let own_color = spec.color.filter(|_| class == spec.class).map(|color| Color(color.0 & 0xff_ffff));
        let state = State(self.catalog.states.len() as u32);
        let role = roles::usual_role(spec, class);
        self.catalog.states.push(StateInfo {
            name: self.text(shown),
            class,
            color: own_color.unwrap_or_else(|| palette::color_for(spec.name, class, spec.background)),
            file: self.text(file),
            line: spec.line,
            role,
            object: self.text(object),
            background: spec.background,
            declared_as: (self.text(name), spec.class),
        });
        self.has_annotations |= self.hears_user_module;
        self.traits.push(Traits {
            annotates: self.hears_user_module,
            waits: class == Class::Wait && role.rests_as().is_none(),
            works: class == Class::Work,
            mpi: role.is_mpi_call,
            background: spec.background,
        });
        self.states.insert(key, state);
        state
    }

    pub fn counter(&mut self, name: &str, unit: &str, diagnostics: &mut Diagnostics) -> Counter {
        let key = (self.name(name, diagnostics), self.name(unit, diagnostics));
        let info = CounterInfo { name: self.text(key.0), unit: self.text(key.1) };
        diagnostics.within_limit(self.counters.len(), limits::NAMES, "distinct counters");
        *self.counters.entry(key).or_insert_with(|| {
            self.catalog.counters.push(info);
            Counter(self.catalog.counters.len() as u32 - 1)
        })
    }

    pub fn communicator(&mut self, name: &str, processes: Arc<[u32]>, diagnostics: &mut Diagnostics) -> Communicator {
        let name = self.name(name, diagnostics);
        let info = CommunicatorInfo { name: self.text(name), processes: processes.clone() };
        diagnostics.within_limit(self.communicators.len(), limits::NAMES, "communicators");
        *self.communicators.entry((name, processes)).or_insert_with(|| {
            self.catalog.communicators.push(info);
            Communicator(self.catalog.communicators.len() as u32 - 1)
        })
    }

    /// The path of a state under a parent. It is the parent, or an ancestor, if the state is folded.
    #[inline(always)]
    pub fn path(&mut self, parent: PathId, state: State, diagnostics: &mut Diagnostics) -> PathId {
        match self.latest_paths.get(state.index()) {
            Some(&Some((latest_parent, path))) if latest_parent == parent => path,
            _ => self.find_path(parent, state, diagnostics),
        }
    }

    fn find_path(&mut self, parent: PathId, state: State, diagnostics: &mut Diagnostics) -> PathId {
        if let Some(&path) = self.paths.get(&(parent, state)) {
            *slot(&mut self.latest_paths, state.index()) = Some((parent, path));
            return path;
        }
        if let Some(&shown) = self.in_paths.get(&state) {
            let path = self.path(parent, shown, diagnostics);
            diagnostics.within_limit(self.paths.len(), limits::CALL_PATHS, "call paths");
            self.paths.insert((parent, state), path);
            return path;
        }
        let ancestors = std::iter::successors(Some(parent), |&path| Some(self.catalog[path].parent));
        let mut recursions =
            ancestors.take_while(|&path| path != PathId::ROOT).filter(|&path| self.catalog[path].state == Some(state));
        let innermost = recursions.next();
        let path = match innermost.filter(|_| 1 + recursions.count() >= limits::RECURSION) {
            Some(ancestor) => ancestor,
            None if self.catalog[parent].names.depth() >= limits::PATH_DEPTH => {
                diagnostics.count(DEEP_PATH);
                return parent;
            }
            None => {
                let names = self.catalog[parent].names.entering(self.catalog[state].name.clone());
                self.catalog.paths.push(PathInfo { parent, state: Some(state), names });
                PathId(self.catalog.paths.len() as u32 - 1)
            }
        };
        diagnostics.within_limit(self.paths.len(), limits::CALL_PATHS, "call paths");
        self.paths.insert((parent, state), path);
        path
    }

    /// For a part of a record.
    pub fn boxed<T>(&mut self, part: T) -> Box<T> {
        self.catalog.has_boxes = true;
        Box::new(part)
    }

    pub fn revise(&mut self, location: Location) -> &mut LocationInfo {
        self.revised.push(location);
        &mut self.catalog.locations[location.index()]
    }
}
