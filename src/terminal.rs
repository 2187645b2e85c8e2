//! Messages for people. Text from a trace must never act on the terminal.

use std::fmt::Display;
use std::io::Write;

/// The text with control characters, and those that reorder a line, spelled out.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Prints one line on stderr.
pub fn say(message: impl Display) {
    // With stderr gone there is nobody left to tell.
    let _ = writeln!(std::io::stderr(), "tracemill: {}", printable(&message.to_string()));
}

pub fn note(message: impl Display) {
    say(format_args!("note: {message}"));
}

pub fn warn(message: impl Display) {
    say(format_args!("warning: {message}"));
}
