//! Entering and leaving regions, and the facts that follow from a region's role.

use super::archive::Recorder;
use super::{Step, UNDEFINED_REFERENCE};
use crate::roles::{self, Role};
use tracemill_formats::otf2::codes::{
    LOCATION_STREAM, PARADIGM_MPI, PARADIGM_OPENMP, PARADIGMS_OF_ACCELERATORS, event, role,
};
use tracemill_formats::otf2::read::RegionDef;
use tracemill_formats::shared::own_names;
use tracemill_sdk::{Class, Fact, Hold, LockKind, Nanos, Span, State, StateSpec};

/// How far down a leave looks for the region that it ends.
const SEARCHED_REGIONS: usize = 64;

#[derive(Clone, Copy)]
pub struct Region {
    pub state: State,
    pub role: Role,
    /// Its name has the word, beyond what its role says.
    pub is_named_barrier: bool,
    /// It is no wait, unless the records inside a call show that it is.
    pub may_wait: bool,
    returns_at_once: bool,
    is_span: bool,
}

impl Region {
    /// Its state, if there is no more to it than that.
    #[inline]
    pub fn plain_state(&self) -> Option<State> {
        (matches!(self.role, Role::Plain) && !self.is_span).then_some(self.state)
    }
}

/// What is left to report when a region ends.
#[derive(Clone, Copy)]
pub enum AtLeave {
    Nothing,
    Report(Fact),
    TeamEnd,
    DeviceWait {
        whole_device: bool,
    },
    RequestWait,
    Acquire(u64, LockKind),
    TryAcquire(u64, LockKind),
    Release(u64, LockKind),
    /// The condition or the semaphore.
    Wake(u64, LockKind),
    /// The region covers the wait for this lock and its body.
    WholeCritical {
        lock: u64,
        start: Nanos,
        hold: Hold,
    },
}

#[derive(Default)]
pub struct Open {
    /// Only the regions that have a role, innermost last.
    pub regions: Vec<(Region, AtLeave)>,
    /// The calls that were found to be waits, by the id of their region.
    pub reclassed: Vec<(u64, Region)>,
    /// What a wait on a condition takes again. That is no wait for the mutex, so it follows the leave.
    pub retaken_mutex: Option<(u64, LockKind)>,
    spans: Vec<Span>,
    /// The collective that begins next was reported with its region.
    pub collective_reported: bool,
}

/// What the definition says, for a region whose name says nothing.
fn by_definition(region: &RegionDef) -> (Class, Role) {
    let of_accelerator = PARADIGMS_OF_ACCELERATORS.contains(&region.paradigm);
    match (region.role, region.paradigm) {
        (role::BARRIER | role::IMPLICIT_BARRIER, _) if of_accelerator => {
            (Class::Wait, Role::DeviceWait { whole_device: true })
        }
        (role::WRAPPER, _) if of_accelerator => (Class::Runtime, Role::Plain),
        (role::BARRIER, PARADIGM_MPI) | (role::ONE_TO_ALL..=role::OTHER_COLLECTIVE | role::THREAD_WAIT, _) => {
            (Class::Wait, Role::Plain)
        }
        (role::CRITICAL, _) => (Class::Wait, Role::Critical),
        (role::CRITICAL_BLOCK, _) => (Class::Work, Role::CriticalBody),
        (role::BARRIER, PARADIGM_OPENMP) => (Class::Wait, Role::TeamBarrier),
        (role::IMPLICIT_BARRIER, PARADIGM_OPENMP) => (Class::Wait, Role::ImplicitBarrier),
        (role::BARRIER | role::IMPLICIT_BARRIER, _) => (Class::Wait, Role::Barrier),
        (role::TASK_WAIT, _) => (Class::Wait, Role::TaskWait { descendants: false }),
        (role::TASK_CREATE | role::POINT_TO_POINT | role::RMA | role::THREAD_CREATE, _) | (_, PARADIGM_MPI) => {
            (Class::Runtime, Role::Plain)
        }
        _ => (Class::Work, Role::Plain),
    }
}

impl Step<'_, '_> {
    #[inline]
    pub fn region(&mut self, id: u64) -> Region {
        match self.declared.recent_regions.get(id) {
            Some(&region) => region,
            None => self.find_region(id),
        }
    }

    #[cold]
    fn find_region(&mut self, id: u64) -> Region {
        let region = self.declared.regions.get(&id).copied().unwrap_or_else(|| self.declare_region(id));
        self.declared.recent_regions.put(id, region)
    }

    #[cold]
    fn declare_region(&mut self, id: u64) -> Region {
        let definitions = &self.archive.definitions;
        let by_number = format!("region {id}");
        let (mut spec, role, is_span) = match definitions
            .regions
            .get(&id)
            .and_then(|region| Some((region, definitions.strings.get(&region.name)?)))
        {
            Some((region, name)) => {
                let ours = self.archive.recorder == Recorder::Tracemill;
                let own = own_names::state_of(name, definitions.text(region.description)).filter(|_| ours);
                let (spec, role, is_span) = match (own, roles::by_name(name)) {
                    (Some((spec, is_span)), _) => (spec, Role::Plain, is_span),
                    (None, (class, Role::Life)) if self.by_eztrace() => {
                        (StateSpec::new(name, class).background(), Role::Plain, false)
                    }
                    (None, (Class::Work, Role::Plain | Role::Life)) => {
                        let (class, role) = by_definition(region);
                        (StateSpec::new(name, class), role, false)
                    }
                    (None, (class, role)) => (StateSpec::new(name, class), role, false),
                };
                (spec.source(definitions.text(region.file), region.line), role, is_span)
            }
            None => {
                self.count(UNDEFINED_REFERENCE);
                (StateSpec::new(&by_number, Class::Work), Role::Plain, false)
            }
        };
        // With no commands on record, nothing shows that the host had anything to wait for.
        let has_streams = *self
            .declared
            .has_streams
            .get_or_insert_with(|| definitions.locations.values().any(|location| location.kind == LOCATION_STREAM));
        if matches!(role, Role::DeviceWait { .. }) && !has_streams {
            spec.class = Class::Runtime;
        }
        let is_settled = spec.class == Class::Wait || spec.background || self.archive.recorder == Recorder::Tracemill;
        let returns_at_once = roles::never_waits(spec.name);
        let region = Region {
            state: self.timeline.state(&spec),
            role,
            is_named_barrier: spec.name.to_ascii_lowercase().contains("barrier"),
            may_wait: role == Role::Plain && !is_settled && !returns_at_once,
            returns_at_once,
            is_span,
        };
        *self.declared.regions.entry(id).or_insert(region)
    }

    #[inline(always)]
    pub fn enter(&mut self, id: u64) {
        let mut region = self.region(id);
        if self.thread.queue.is_some() {
            return self.enter_on_queue(id, region);
        }
        // A metric comes just before an enter or a leave.
        let (first_record, first_fields) = match self.thread.next.id {
            next @ (event::ENTER | event::LEAVE | event::METRIC) if region.role == Role::Plain => (next, [0; 6]),
            _ => self.thread.next_record(),
        };
        if region.may_wait && self.is_blocking_call(id, first_record) {
            region.state = self.waiting_state(id);
            self.thread.open.reclassed.push((id, region));
        }
        match region.role {
            Role::ImplicitTask => self.begin_implicit_task(),
            Role::CriticalBody => self.begin_critical_body(),
            _ => {}
        }
        if region.is_span {
            let args = self.arguments();
            return self.thread.open.spans.push(self.timeline.span_begin(self.at, region.state, &args));
        } else if self.event.attributes.is_empty() {
            self.timeline.push(self.at, region.state);
        } else {
            let args = self.arguments();
            self.timeline.push_with(self.at, region.state, &args);
        }
        if region.role != Role::Plain {
            let at_leave = self.begin_role(region);
            self.thread.open.regions.push((region, at_leave));
        }
        // These records come later than the start of the call that they describe.
        match first_record {
            event::RECV => self.post_blocking_receive(first_fields),
            event::COLLECTIVE_BEGIN => {
                // In a call such as `MPI_Ibarrier`, these records do not say where the collective is waited for.
                if region.returns_at_once {
                    self.instant("collective request", []);
                } else {
                    self.begin_collective(1);
                }
                self.thread.open.collective_reported = true;
            }
            _ if region.role == Role::Collective => self.collective_without_records(),
            _ => {}
        }
    }

    fn begin_role(&mut self, region: Region) -> AtLeave {
        let object = self.event.attributes.first().map(|attribute| attribute.bits);
        match (region.role, object) {
            (Role::MpiInit, _) => return AtLeave::Report(Fact::Initialized),
            (Role::ImplicitTask, _) => return AtLeave::TeamEnd,
            (Role::DeviceWait { whole_device }, _) => return AtLeave::DeviceWait { whole_device },
            (Role::RequestWait { .. }, _) => return self.begin_request_wait(),
            (Role::Collective | Role::NeighborCollective, _) => {}
            (Role::MpiFinalize, _) => self.fact(Fact::Finalizing),
            (Role::TeamBarrier | Role::ImplicitBarrier, _) => self.team_barrier(region),
            (Role::Barrier, _) => self.fact(Fact::Barrier { object: object.unwrap_or(region.state.index() as u64) }),
            (Role::TaskWait { descendants }, _) => self.fact(Fact::TaskWait { descendants }),
            (Role::Signal { broadcast }, Some(object)) => self.fact(Fact::Signal { object, broadcast }),
            (Role::SemaphoreWait, Some(object)) => return AtLeave::Wake(object, LockKind::Semaphore),
            _ => return self.begin_locking(region, object),
        }
        AtLeave::Nothing
    }

    #[inline(always)]
    pub fn leave(&mut self, id: u64) {
        let region = match self.thread.open.reclassed.pop_if(|(open, _)| *open == id) {
            Some((_, reclassed)) => reclassed,
            None => self.region(id),
        };
        if self.leave_on_queue() {
            return;
        }
        if region.is_span
            && let Some(span) = self.thread.open.spans.pop()
        {
            return self.timeline.span_end(self.at.time, span);
        }
        if region.role != Role::Plain {
            self.end_role(region);
        }
        self.timeline.leave(self.at, region.state);
        if region.role == Role::ConditionWait {
            self.retake_mutex();
        }
    }

    fn end_role(&mut self, region: Region) {
        let open = &self.thread.open.regions;
        let Some(above) = open.iter().rev().take(SEARCHED_REGIONS).position(|(open, _)| open.state == region.state)
        else {
            return;
        };
        let depth = open.len() - 1 - above;
        let (_, at_leave) = open[depth];
        match at_leave {
            AtLeave::Report(fact) => self.fact(fact),
            AtLeave::TeamEnd => self.end_implicit_task(),
            AtLeave::DeviceWait { whole_device } => self.end_device_wait(whole_device),
            AtLeave::RequestWait => self.complete_posted_receives(),
            at_leave => self.end_locking(at_leave),
        }
        self.forget_open_regions(depth);
    }

    pub fn forget_open_regions(&mut self, depth: usize) {
        for (_, at_leave) in self.thread.open.regions.drain(depth..) {
            if let AtLeave::WholeCritical { hold, .. } = at_leave {
                self.timeline.release(hold);
            }
        }
    }
}
