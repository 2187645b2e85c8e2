//! XPlane, the profiles of JAX, TensorFlow and XLA. A file is one protocol buffer, so it is read a field at a time.

pub mod messages;
mod space;

pub use space::{Extent, Field, Line, Space, recognize};
