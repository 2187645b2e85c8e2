//! Turns one thread's sampled stacks into stretches of time in a function.
//!
//! ```text
//! recorded   [ region                        ][ barrier ]
//! samples       a     a     b     b     b
//! drawn      [ a      ][ b                   ]
//! ```

use super::labels::{Label, Meaning};
use super::pieces::Mark;
use tracemill_model::{Catalog, PathId};
use tracemill_sdk::{Class, Nanos, State};

/// By path, that of its innermost function that is the program's own.
#[derive(Default)]
pub struct OwnFunctions {
    by_path: Vec<PathId>,
}

impl OwnFunctions {
    pub fn catch_up(&mut self, catalog: &Catalog) {
        for (index, path) in catalog.paths.iter().enumerate().skip(self.by_path.len()) {
            let is_foreign =
                path.state.is_some_and(|state| catalog[state].role.blocks || catalog[state].role.is_library);
            self.by_path.push(if is_foreign { self.by_path[path.parent.index()] } else { PathId(index as u32) });
        }
    }
}

#[derive(Default)]
pub struct Functions {
    /// The full path of each recorded frame, and whether samples in it are drawn.
    frames: Vec<(PathId, bool)>,
    current: Option<PathId>,
    since: Nanos,
    last_sample: Nanos,
}

impl Functions {
    /// A recorded sleep or read has no samples, but its caller is known.
    pub fn enter(
        &mut self,
        catalog: &Catalog,
        own: &OwnFunctions,
        time: Nanos,
        state: State,
        path: PathId,
    ) -> Option<Mark> {
        let ended = self.end_at(time);
        let blocks = catalog[state].role.blocks;
        if blocks {
            self.current = self.unless_recorded(own.by_path[path.index()]);
        }
        self.frames.push((path, catalog[state].class == Class::Work && !blocks));
        ended
    }

    pub fn leave(&mut self, time: Nanos) -> Option<Mark> {
        self.frames.pop();
        self.end_at(time)
    }

    pub fn sample(&mut self, own: &OwnFunctions, time: Nanos, path: PathId) -> Option<Mark> {
        if self.frames.last().is_some_and(|top| !top.1) {
            return None;
        }
        let function = self.unless_recorded(own.by_path[path.index()]);
        let previous = std::mem::replace(&mut self.last_sample, time).max(self.since);
        let ended = if function == self.current { None } else { self.end_at(previous) };
        self.current = function;
        ended
    }

    pub fn end_at(&mut self, time: Nanos) -> Option<Mark> {
        let start = std::mem::replace(&mut self.since, time);
        let path = self.current.take().filter(|_| start < time)?;
        Some(Mark::new(start, time, Label::of(Meaning::Function(path)), 0))
    }

    fn unless_recorded(&self, path: PathId) -> Option<PathId> {
        Some(path).filter(|&path| path != PathId::ROOT && self.frames.last().is_none_or(|top| top.0 != path))
    }
}

#[cfg(test)]
mod tests {
    use super::super::lanes::{FUNCTION_LANE, Lanes};
    use super::super::overview::Overview;
    use super::*;
    use tracemill_model::Wants;
    use tracemill_timeline::script::Script;

    #[test]
    fn samples_fill_their_stretch_and_a_sleep_shows_its_caller() {
        let mut run = Script::default();
        run.rank(0).enter(0, "region", Class::Work);
        run.sample(10, &["a"]).sample(20, &["a"]).sample(30, &["a", "b"]).sample(40, &["a", "b", "read"]).leave(45);
        run.enter(45, "barrier", Class::Wait).sample(50, &["spin"]).leave(60);
        run.called_from(70, &["c"]).work("usleep", 70..90);
        let played = run.play(Wants::SAMPLES);
        let mut lanes = Lanes::new(Overview::new());
        lanes.add(&played.catalog, &played.records);
        let lane = lanes.store.marks.lists.iter().find(|(key, _)| key.1 == FUNCTION_LANE).unwrap().1;
        let found = lane.iter().map(|mark| {
            let Meaning::Function(path) = mark.label.meaning() else { unreachable!() };
            (played.catalog[path].names.outwards().next().unwrap(), mark.start..mark.end)
        });
        assert_eq!(Vec::from_iter(found), [("a", 0..20), ("b", 20..45), ("c", 70..90)]);
    }
}
