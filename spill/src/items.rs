//! Items as bytes: one after another, with nothing between them, so that any stretch of whole items can be read.

use crate::{Source, failure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::io;
use std::path::Path;

/// Adds an item to the end of `out`.
#[inline]
pub fn encode(item: &(impl Serialize + ?Sized), out: &mut Vec<u8>) -> io::Result<()> {
    postcard::to_io(item, out).map(drop).map_err(|cause| failure(None, cause))
}

/// The bytes of some items, from wherever they are kept.
pub trait Encoded {
    /// Adds up to `most` of the next bytes to `out`. Returns how many it added, which is 0 only at the end.
    fn read_more(&mut self, most: usize, out: &mut Vec<u8>) -> io::Result<usize>;

    /// What an error should name, as in [`failure`].
    fn shared_folder(&self) -> Option<&Path> {
        None
    }
}

/// Decodes items one by one. It only has a buffer between the first and the last, so many can wait their turn.
pub struct Items<E> {
    pub(crate) encoded: E,
    buffer: Vec<u8>,
    /// The bytes at the start of the buffer that have been decoded.
    used: usize,
    buffer_size: usize,
}

impl<E: Encoded> Items<E> {
    pub fn new(encoded: E, buffer_size: usize) -> Self {
        Self { encoded, buffer: Vec::new(), used: 0, buffer_size }
    }

    /// Says whether there was more.
    #[cold]
    fn refill(&mut self) -> io::Result<bool> {
        self.buffer.drain(..std::mem::take(&mut self.used));
        // An item that is larger than the buffer doubles it, so that the item is only tried a few times.
        let most = self.buffer_size.max(self.buffer.len());
        let has_more = self.encoded.read_more(most, &mut self.buffer)? > 0;
        if !has_more {
            self.buffer.shrink_to_fit();
        }
        Ok(has_more)
    }
}

impl<T: DeserializeOwned, E: Encoded> Source<T> for Items<E> {
    type Error = io::Error;

    #[inline]
    fn read_into(&mut self, place: &mut Option<T>) -> io::Result<()> {
        loop {
            let mut decoder = postcard::Deserializer::from_bytes(&self.buffer[self.used..]);
            let error = match T::deserialize(&mut decoder) {
                Ok(item) => {
                    *place = Some(item);
                    let unused = decoder.finalize().map_err(|cause| failure(self.encoded.shared_folder(), cause))?;
                    self.used = self.buffer.len() - unused.len();
                    return Ok(());
                }
                Err(error) => error,
            };
            if error != postcard::Error::DeserializeUnexpectedEnd || !self.refill()? {
                *place = None;
                return if self.buffer.is_empty() { Ok(()) } else { Err(failure(self.encoded.shared_folder(), error)) };
            }
        }
    }
}
