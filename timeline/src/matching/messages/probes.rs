//! A probe waits for a message and leaves it to a later receive, whose match names the culprit of both.

use super::*;

/// The waits of probes whose message has not been delivered, oldest first.
#[derive(Default)]
pub struct Probes {
    waits: BTreeMap<(Channel, u64), WaitInterval>,
    /// The latest probe, until a receive is posted. Another on its channel finds the same message.
    repeatable: Option<Channel>,
}

impl Probes {
    pub fn found(&mut self, context: &mut Context, at: At, envelope: Envelope) {
        let Some(interval) = waits::interval(context, at) else { return };
        context.diagnostics.within_limit(self.waits.len(), limits::OPEN_THINGS, "probed messages");
        match receives::channel_into(context, at.location, envelope) {
            Some(channel) if self.repeatable.replace(channel) != Some(channel) => {
                self.waits.insert((channel, context.ids.fresh()), interval);
            }
            _ => waits::drop_interval(context, Some(interval)),
        }
    }

    pub fn receive_posted(&mut self) {
        self.repeatable = None;
    }

    /// Ends the waits of the probes that came before a receive. `sent` is where and when its message left.
    pub fn resolve(&mut self, context: &mut Context, channel: Channel, receive_id: u64, sent: Option<At>) {
        while let Some((&key, &interval)) = self.waits.range((channel, 0)..(channel, receive_id)).next() {
            self.waits.remove(&key);
            close(context, interval, sent);
        }
    }

    pub fn finish(&mut self, context: &mut Context) {
        std::mem::take(&mut self.waits).into_values().for_each(|interval| close(context, interval, None));
    }
}

fn close(context: &mut Context, interval: WaitInterval, sent: Option<At>) {
    let culprit = sent.map_or(Culprit::Unknown, |sent| Culprit::Location(sent.location));
    waits::close_interval(context, interval, sent.map_or(Nanos::MAX, |sent| sent.time), WaitKind::LateSender, culprit);
}
