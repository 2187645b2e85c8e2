//! Non-blocking and persistent requests. EZTrace knows each by the address of its variable.

use rustc_hash::FxHashMap;
use tracemill_sdk::*;

/// What a post does: a send has a size.
#[derive(Clone, Copy)]
pub struct Post {
    pub envelope: Option<Envelope>,
    pub send_bytes: Option<u64>,
}

pub struct Requests {
    sending: State,
    receiving: State,
    /// By process and address.
    pending: FxHashMap<(Location, u64), Span>,
    persistent: FxHashMap<(Location, u64), Post>,
}

impl Requests {
    pub fn new(timeline: &mut dyn Timeline) -> Self {
        let [sending, receiving] = ["MPI send pending", "MPI receive pending"]
            .map(|name| timeline.state(&StateSpec::new(name, Class::Runtime).eztrace_name("MPI_Overlap")));
        Self { sending, receiving, pending: FxHashMap::default(), persistent: FxHashMap::default() }
    }

    pub fn is_pending(&self, process: Location, request: u64) -> bool {
        self.pending.contains_key(&(process, request))
    }

    pub fn post(&mut self, timeline: &mut dyn Timeline, event: &Event, request: u64, post: Post) {
        let span =
            timeline.span_begin(event.at, if post.send_bytes.is_some() { self.sending } else { self.receiving }, &[]);
        if let Some(replaced) = self.pending.insert((event.process, request), span) {
            timeline.span_end(event.at.time, replaced);
            timeline.anomaly(
                "request_reused",
                "A request variable is posted again before it was seen to complete. EZTrace cannot follow a request that is copied or freed.",
            );
        }
        let request = Some(request);
        match post {
            Post { envelope: None, .. } => {}
            Post { envelope: Some(envelope), send_bytes: Some(bytes) } => {
                timeline.fact(event.at, Fact::Send { request, envelope, bytes, stamped_late: true });
            }
            Post { envelope, send_bytes: None } => timeline.fact(event.at, Fact::Post { request, envelope }),
        }
    }

    pub fn remember(&mut self, process: Location, request: u64, post: Post) {
        self.persistent.insert((process, request), post);
    }

    pub fn start(&mut self, timeline: &mut dyn Timeline, event: &Event, request: u64) {
        match self.persistent.get(&(event.process, request)) {
            Some(&post) => self.post(timeline, event, request, post),
            None => timeline.anomaly(
                "unknown_request",
                "MPI_Start names a request that was not seen to be made, so its message is missing. It was probably copied.",
            ),
        }
    }

    /// A null or finished request looks like any other, so one that is not pending is no damage.
    pub fn complete(&mut self, timeline: &mut dyn Timeline, event: &Event, request: u64) {
        if let Some(span) = self.pending.remove(&(event.process, request)) {
            timeline.span_end(event.at.time, span);
        }
        timeline.fact(event.at, Fact::Complete { request: Some(request), received: None });
    }
}
