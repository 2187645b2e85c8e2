//! Contexts and their links. Each has a clock of its own, which stands still while it is suspended.

use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use tracemill_sdk::Nanos;

#[derive(Default)]
struct Context {
    name: String,
    links: BTreeSet<usize>,
    suspensions: u64,
    suspended_at: Nanos,
    /// The length of the suspensions that are over.
    time_out: Nanos,
    /// On its own clock.
    reset_at: Nanos,
}

#[derive(Default)]
pub struct Contexts {
    all: Vec<Context>,
    by_name: FxHashMap<String, usize>,
}

impl Contexts {
    pub fn named(&mut self, name: &str) -> usize {
        self.find(name).unwrap_or_else(|| {
            self.by_name.insert(name.into(), self.all.len());
            self.all.push(Context { name: name.into(), ..Context::default() });
            self.all.len() - 1
        })
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    pub fn name(&self, context: usize) -> &str {
        &self.all[context].name
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.all.iter().map(|context| &*context.name)
    }

    pub fn link(&mut self, from: &str, to: &str) {
        let from = self.named(from);
        let to = self.named(to);
        self.all[from].links.insert(to);
    }

    /// Takes in the contexts and links of another process.
    pub fn absorb(&mut self, other: &Self) {
        for context in &other.all {
            self.named(&context.name);
            context.links.iter().for_each(|&to| self.link(&context.name, other.name(to)));
        }
    }

    /// A context and all that it reaches by links.
    pub fn scope(&mut self, name: &str) -> BTreeSet<usize> {
        let mut scope = BTreeSet::new();
        let mut pending = vec![self.named(name)];
        while let Some(context) = pending.pop() {
            if scope.insert(context) {
                pending.extend(&self.all[context].links);
            }
        }
        scope
    }

    pub fn is_suspended(&self, context: usize) -> bool {
        self.all[context].suspensions > 0
    }

    pub fn clock(&self, context: usize, time: Nanos) -> Nanos {
        let context = &self.all[context];
        (if context.suspensions > 0 { context.suspended_at } else { time }).saturating_sub(context.time_out)
    }

    /// The time that counts since a reading of the context's clock, or since its last reset.
    pub fn time_since(&self, context: usize, reading: Nanos, time: Nanos) -> Nanos {
        self.clock(context, time).saturating_sub(reading.max(self.all[context].reset_at))
    }

    pub fn suspend(&mut self, name: &str, time: Nanos) {
        for context in self.scope(name) {
            let context = &mut self.all[context];
            if context.suspensions == 0 {
                context.suspended_at = time;
            }
            context.suspensions += 1;
        }
    }

    /// False, and nothing changes, if the context is not suspended.
    pub fn resume(&mut self, name: &str, time: Nanos) -> bool {
        if !self.find(name).is_some_and(|context| self.is_suspended(context)) {
            return false;
        }
        for context in self.scope(name) {
            let context = &mut self.all[context];
            if context.suspensions == 1 {
                context.time_out = context.time_out.saturating_add(time.saturating_sub(context.suspended_at));
            }
            // One that was linked in the meantime is not suspended.
            context.suspensions = context.suspensions.saturating_sub(1);
        }
        true
    }

    /// Gives the contexts whose meters are to be zeroed.
    pub fn reset(&mut self, name: &str, time: Nanos) -> BTreeSet<usize> {
        let scope = self.scope(name);
        for &context in &scope {
            self.all[context].reset_at = self.clock(context, time);
        }
        scope
    }
}
