//! The states of OpenMP, whichever recorder saw them.

use tracemill_sdk::Class::{Runtime, Wait, Work};
use tracemill_sdk::*;

#[derive(Clone, Copy)]
pub struct States {
    pub join_wait: State,
    pub idle: State,
    pub barrier: State,
    pub critical_wait: State,
    pub critical: State,
    pub atomic: State,
    pub flush: State,
    pub for_loop: State,
    pub master: State,
    pub sections: State,
    pub section: State,
    pub single: State,
    pub single_body: State,
    pub workshare: State,
    pub task: State,
    pub untied_task: State,
    pub task_creation: State,
    pub task_wait: State,
    pub lock_wait: State,
    pub lock_held: State,
    pub nested_lock_wait: State,
    pub nested_lock_held: State,
}

impl States {
    pub fn declare(timeline: &mut dyn Timeline) -> Self {
        let spec = |name, class, eztrace_name| StateSpec::new(name, class).eztrace_name(eztrace_name);
        let mut state = |spec: StateSpec| timeline.state(&spec);
        Self {
            // A pool's threads end in one of these two.
            join_wait: state(spec("OpenMP join wait", Wait, "Blocked").color(0xd55e00).background()),
            idle: state(spec("OpenMP idle", Wait, "Blocked").color(0xf5d49a).background()),
            barrier: state(spec("OpenMP barrier", Wait, "GOMP_Barrier").color(0xb84500)),
            critical_wait: state(spec("OpenMP critical wait", Wait, "Blocked").color(0xe69f00)),
            critical: state(spec("OpenMP critical", Work, "GOMP_Critical").color(0x009e73)),
            atomic: state(spec("OpenMP atomic", Runtime, "GOMP_Atomic")),
            flush: state(spec("OpenMP flush", Runtime, "GOMP_Flush")),
            for_loop: state(spec("OpenMP loop", Work, "GOMP_For")),
            master: state(spec("OpenMP master", Work, "GOMP_Master")),
            // Outside their bodies, these two only hand out the work and wait for it.
            sections: state(spec("OpenMP sections", Runtime, "")),
            single: state(spec("OpenMP single", Runtime, "")),
            section: state(spec("OpenMP section", Work, "")),
            single_body: state(spec("OpenMP single body", Work, "")),
            workshare: state(spec("OpenMP workshare", Work, "")),
            task: state(spec("OpenMP task", Work, "GOMP_Task")),
            untied_task: state(spec("OpenMP untied task", Work, "GOMP_Task")),
            task_creation: state(spec("OpenMP task creation", Runtime, "Creating an OpenMP Task")),
            task_wait: state(spec("OpenMP task wait", Wait, "GOMP_TaskWait")),
            lock_wait: state(spec("OpenMP lock wait", Wait, "Blocked on an OpenMP lock")),
            lock_held: state(spec("OpenMP lock held", Work, "Holding an OpenMP lock")),
            nested_lock_wait: state(spec("OpenMP nested lock wait", Wait, "Blocked on an OpenMP nested lock")),
            nested_lock_held: state(spec("OpenMP nested lock held", Work, "Holding an OpenMP nested lock")),
        }
    }
}

/// The state of a parallel region's body, which also names the region.
pub const fn region(name: &str) -> StateSpec<'_> {
    StateSpec::new(name, Work).eztrace_name("GOMP_Section_State")
}
