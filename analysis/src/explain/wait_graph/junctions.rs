//! The flow of blame from sets with several members, through those that wait, to the sets that they wait for.
//!
//! The part that a change affects is worked out afresh, from its sources downstream.

use crate::explain::sets::{SetId, Waiters};

const NONE: u32 = u32::MAX;

/// Some waiting threads that others wait for, alike in both respects.
pub struct Intermediary {
    threads: u32,
    pub waits_at: SetId,
    /// The sets that it is a member of that have not been worked out yet.
    pending: u32,
    pub received: Waiters,
    /// What reaches it goes no further, and is nobody's fault.
    pub on_cycle: bool,
}

#[derive(Clone, Copy)]
struct SetNode {
    /// The intermediaries among its waiters that have not been worked out yet.
    pending: u32,
    passed_on: Waiters,
    first_link: u32,
}

const UNTOUCHED: SetNode = SetNode { pending: 0, passed_on: Waiters { all: 0.0, held_up: 0.0 }, first_link: NONE };

/// An intermediary's membership of a set, in a list for that set.
struct Link {
    set: SetId,
    intermediary: u32,
    next: u32,
}

/// Kept between uses, for its memory.
#[derive(Default)]
pub struct Junctions {
    pub intermediaries: Vec<Intermediary>,
    links: Vec<Link>,
    /// By set.
    nodes: Vec<SetNode>,
    ready: Vec<SetId>,
}

impl Junctions {
    pub fn clear(&mut self, set_count: usize) {
        let touched = self
            .intermediaries
            .drain(..)
            .map(|intermediary| intermediary.waits_at)
            .chain(self.links.drain(..).map(|link| link.set));
        touched.for_each(|set| self.nodes[set as usize] = UNTOUCHED);
        self.nodes.resize(set_count, UNTOUCHED);
    }

    /// Adds threads that are members of these sets, of which there is at least one.
    #[inline]
    pub fn add(&mut self, threads: u32, waits_at: SetId, member_of: &[SetId]) {
        let intermediary = self.intermediaries.len() as u32;
        for &set in member_of {
            let next = std::mem::replace(&mut self.nodes[set as usize].first_link, self.links.len() as u32);
            self.links.push(Link { set, intermediary, next });
        }
        self.intermediaries.push(Intermediary {
            threads,
            waits_at,
            pending: member_of.len() as u32,
            received: Waiters::default(),
            on_cycle: false,
        });
        self.nodes[waits_at as usize].pending += 1;
    }

    /// What the waiters of a set pass on to it.
    pub fn passed_on(&self, set: SetId) -> Waiters {
        self.nodes.get(set as usize).map_or(Waiters::default(), |node| node.passed_on)
    }

    fn members(&self, set: SetId) -> impl Iterator<Item = usize> {
        let link = |index: u32| self.links.get(index as usize);
        std::iter::successors(link(self.nodes[set as usize].first_link), move |last| link(last.next))
            .map(|link| link.intermediary as usize)
    }

    /// `sizes` gives the waiters of a set, and how many members it has.
    pub fn solve(&mut self, sizes: impl Fn(SetId) -> (Waiters, u32)) {
        let is_source = |(index, link): &(usize, &Link)| {
            let node = &self.nodes[link.set as usize];
            node.pending == 0 && node.first_link as usize == *index
        };
        self.ready.extend(self.links.iter().enumerate().filter(is_source).map(|(_, link)| link.set));
        self.flow(&sizes);
        if self.intermediaries.iter().any(|intermediary| intermediary.pending > 0) {
            for index in self.on_cycles() {
                self.intermediaries[index].on_cycle = true;
                self.pass_on(self.intermediaries[index].waits_at, Waiters::default());
            }
            self.flow(&sizes);
        }
    }

    fn pass_on(&mut self, set: SetId, amount: Waiters) {
        let node = &mut self.nodes[set as usize];
        node.passed_on += amount;
        node.pending -= 1;
        self.ready.extend((node.pending == 0).then_some(set));
    }

    fn flow(&mut self, sizes: &impl Fn(SetId) -> (Waiters, u32)) {
        while let Some(id) = self.ready.pop() {
            let (waiters, members) = sizes(id);
            let node = self.nodes[id as usize];
            let share = (waiters + node.passed_on) * f64::from(members).recip();
            let mut next = node.first_link;
            while let Some(link) = self.links.get(next as usize) {
                let intermediary = &mut self.intermediaries[link.intermediary as usize];
                next = link.next;
                intermediary.received += share * f64::from(intermediary.threads);
                intermediary.pending -= 1;
                if let Intermediary { pending: 0, on_cycle: false, waits_at, received, .. } = *intermediary {
                    self.pass_on(waits_at, received);
                }
            }
        }
    }

    /// The intermediaries that can reach themselves, by Tarjan's search with its own stack.
    fn on_cycles(&self) -> Vec<usize> {
        const DONE: usize = usize::MAX;
        let mut order = vec![0; self.intermediaries.len()];
        let mut lowest = vec![0; self.intermediaries.len()];
        let mut visited = 0;
        let mut open = Vec::new();
        let mut found = Vec::new();
        for root in (0..self.intermediaries.len()).filter(|&root| self.intermediaries[root].pending > 0) {
            let mut entering = Some(root).filter(|&root| order[root] == 0);
            let mut trail = Vec::new();
            loop {
                if let Some(intermediary) = entering.take() {
                    visited += 1;
                    order[intermediary] = visited;
                    lowest[intermediary] = visited;
                    trail.push((
                        intermediary,
                        self.members(self.intermediaries[intermediary].waits_at),
                        open.len(),
                        false,
                    ));
                    open.push(intermediary);
                }
                let Some((intermediary, onward, start, loops)) = trail.last_mut() else { break };
                match onward.next() {
                    Some(next) if order[next] == 0 => entering = Some(next),
                    Some(next) => {
                        lowest[*intermediary] = lowest[*intermediary].min(order[next]);
                        *loops = *loops || next == *intermediary;
                    }
                    None => {
                        let low = lowest[*intermediary];
                        if low == order[*intermediary] {
                            let component = open.split_off(*start);
                            component.iter().for_each(|&member| order[member] = DONE);
                            found.extend(if component.len() > 1 || *loops { component } else { Vec::new() });
                        }
                        trail.pop();
                        trail.last().into_iter().for_each(|parent| lowest[parent.0] = lowest[parent.0].min(low));
                    }
                }
            }
        }
        found
    }
}
