//! Modules that are data: two languages, compiled to the same rules for one interpreter.

pub mod rules;
pub mod tpl;
pub mod xml;
