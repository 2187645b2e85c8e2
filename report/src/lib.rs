//! Results on their way to people and programs: text, JSON, CSV, the verdict, comparisons and the
//! HTML page. None of it is a promised interface.

pub mod compare;
pub mod data;
pub mod ending;
pub mod html;
pub mod scale;
pub mod sort;
pub mod text;
pub mod verdict;
