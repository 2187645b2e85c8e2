//! The other sides of the messages that a rank is left waiting for.

use super::*;
use crate::matching::unfinished::Counterpart;

impl Messages<'_> {
    /// Nothing if the send has met its receive.
    pub fn receiver_of(&mut self, send: u64) -> Option<Counterpart> {
        let send = self.sends.get(send).filter(|send| send.receiver.is_none())?;
        Some(Counterpart::Process(send.channel.to))
    }

    pub fn blocking_sender(&mut self, thread: Location) -> Option<Counterpart> {
        let request = *self.requests.get((thread, None))?;
        self.counterpart(request)
    }

    pub fn open_requests(&mut self, process: Location) -> Vec<Counterpart> {
        self.requests.all_of(process).into_iter().filter_map(|request| self.counterpart(request)).collect()
    }

    fn counterpart(&mut self, request: Request) -> Option<Counterpart> {
        match request {
            Request::Send { receiver: Some(_), .. } => None,
            Request::Send { to, .. } => Some(Counterpart::Process(to)),
            Request::Receive { id } => {
                let receive = self.receives.get(id).filter(|receive| receive.send.is_none())?;
                Some(
                    receive
                        .channel
                        .and_then(|channel| channel.from)
                        .map_or(Counterpart::AnySource, Counterpart::Process),
                )
            }
        }
    }
}
