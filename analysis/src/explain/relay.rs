//! Root causes: a culprit that is itself waiting passes its share on to its own culprits.
//!
//! Only such relays, and the gates that they touch, are looked at.

use super::gates::{GateId, Gates};

const NONE: u32 = u32::MAX;

/// A waiting location that others wait for.
pub struct Relay {
    pub location: u32,
    pub waits_at: GateId,
    /// Those it is a member of that have not been worked out yet.
    pending: u32,
    received: f64,
    /// What reaches it goes no further, and is nobody's fault.
    pub on_cycle: bool,
}

#[derive(Clone, Copy)]
struct Junction {
    /// The relays among its waiters that have not been worked out yet.
    pending: u32,
    relayed: f64,
    first_link: u32,
}

const UNTOUCHED: Junction = Junction { pending: 0, relayed: 0.0, first_link: NONE };

/// A relay's membership of a gate, in a list for that gate.
struct Link {
    gate: GateId,
    relay: u32,
    next: u32,
}

/// Kept between uses, for its memory.
#[derive(Default)]
pub struct Network {
    pub relays: Vec<Relay>,
    links: Vec<Link>,
    /// By gate.
    junctions: Vec<Junction>,
    ready: Vec<GateId>,
}

impl Network {
    pub fn clear(&mut self, gate_count: usize) {
        let touched =
            self.relays.drain(..).map(|relay| relay.waits_at).chain(self.links.drain(..).map(|link| link.gate));
        touched.for_each(|gate| self.junctions[gate as usize] = UNTOUCHED);
        self.junctions.resize(gate_count, UNTOUCHED);
    }

    /// Adds a location, if it is a member of any of these gates, which all have waiters.
    #[inline]
    pub fn add(&mut self, location: u32, waits_at: GateId, member_of: impl Iterator<Item = GateId>) {
        let (relay, before) = (self.relays.len() as u32, self.links.len());
        for gate in member_of {
            let next = std::mem::replace(&mut self.junctions[gate as usize].first_link, self.links.len() as u32);
            self.links.push(Link { gate, relay, next });
        }
        if self.links.len() > before {
            self.relays.push(Relay {
                location,
                waits_at,
                pending: (self.links.len() - before) as u32,
                received: 0.0,
                on_cycle: false,
            });
            self.junctions[waits_at as usize].pending += 1;
        }
    }

    /// What the waiters of a gate pass on to it.
    pub fn relayed(&self, gate: GateId) -> f64 {
        self.junctions.get(gate as usize).map_or(0.0, |junction| junction.relayed)
    }

    fn members(&self, gate: GateId) -> impl Iterator<Item = usize> {
        let link = |index: u32| self.links.get(index as usize);
        std::iter::successors(link(self.junctions[gate as usize].first_link), move |last| link(last.next))
            .map(|link| link.relay as usize)
    }

    pub fn solve(&mut self, gates: &Gates) {
        let is_source = |(index, link): &(usize, &Link)| {
            let junction = &self.junctions[link.gate as usize];
            junction.pending == 0 && junction.first_link as usize == *index
        };
        self.ready.extend(self.links.iter().enumerate().filter(is_source).map(|(_, link)| link.gate));
        self.flow(gates);
        if self.relays.iter().any(|relay| relay.pending > 0) {
            for index in self.on_cycles() {
                self.relays[index].on_cycle = true;
                self.pass_on(self.relays[index].waits_at, 0.0);
            }
            self.flow(gates);
        }
    }

    fn pass_on(&mut self, gate: GateId, amount: f64) {
        let junction = &mut self.junctions[gate as usize];
        (junction.relayed, junction.pending) = (junction.relayed + amount, junction.pending - 1);
        self.ready.extend((junction.pending == 0).then_some(gate));
    }

    /// From the waiters that nobody waits for, downstream.
    fn flow(&mut self, gates: &Gates) {
        while let Some(id) = self.ready.pop() {
            let (gate, junction) = (&gates.all[id as usize], self.junctions[id as usize]);
            let share = (f64::from(gate.waiters) + junction.relayed) / f64::from(gate.members);
            let mut next = junction.first_link;
            while let Some(link) = self.links.get(next as usize) {
                let relay = &mut self.relays[link.relay as usize];
                (next, relay.received, relay.pending) = (link.next, relay.received + share, relay.pending - 1);
                if let Relay { pending: 0, on_cycle: false, waits_at, received, .. } = *relay {
                    self.pass_on(waits_at, received);
                }
            }
        }
    }

    /// The relays that can reach themselves, by Tarjan's search with its own stack.
    fn on_cycles(&self) -> Vec<usize> {
        const DONE: usize = usize::MAX;
        let (mut order, mut lowest) = (vec![0; self.relays.len()], vec![0; self.relays.len()]);
        let (mut visited, mut open, mut found) = (0, Vec::new(), Vec::new());
        for root in (0..self.relays.len()).filter(|&root| self.relays[root].pending > 0) {
            let (mut entering, mut trail) = (Some(root).filter(|&root| order[root] == 0), Vec::new());
            loop {
                if let Some(relay) = entering.take() {
                    visited += 1;
                    (order[relay], lowest[relay]) = (visited, visited);
                    trail.push((relay, self.members(self.relays[relay].waits_at), open.len(), false));
                    open.push(relay);
                }
                let Some((relay, onward, start, loops)) = trail.last_mut() else { break };
                match onward.next() {
                    Some(next) if order[next] == 0 => entering = Some(next),
                    Some(next) => {
                        (lowest[*relay], *loops) = (lowest[*relay].min(order[next]), *loops || next == *relay)
                    }
                    None => {
                        let low = lowest[*relay];
                        if low == order[*relay] {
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
