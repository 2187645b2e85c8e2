//! What an item needs in order to wait on disk, or to pass between machines.

use serde::{Serialize, de::DeserializeOwned};
use tracemill_sdk::Nanos;

pub trait Stored: Serialize + DeserializeOwned {}
impl<T: Serialize + DeserializeOwned> Stored for T {}

/// An item that can be put in order of time.
pub trait Timed: Stored {
    fn time(&self) -> Nanos;
}
