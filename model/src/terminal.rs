//! Text from a trace must never act on a terminal.

use std::io::{self, IsTerminal, Write};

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

/// The stream itself or, if it is a terminal, one that spells out what is not printable.
pub fn guarded(stream: impl Write + IsTerminal + Send + 'static) -> Box<dyn Write + Send> {
    if stream.is_terminal() { Box::new(Guarded { stream, unfinished: Vec::new() }) } else { Box::new(stream) }
}

struct Guarded<W> {
    stream: W,
    /// The start of a character whose end is still to be written.
    unfinished: Vec<u8>,
}

impl<W: Write> Write for Guarded<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut whole = std::mem::take(&mut self.unfinished);
        whole.extend(bytes);
        let cut_character = whole.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        self.unfinished = whole.split_off(whole.len() - cut_character);
        for piece in String::from_utf8_lossy(&whole).split_inclusive(['\n', '\t']) {
            let text = piece.trim_end_matches(['\n', '\t']);
            write!(self.stream, "{}{}", printable(text), &piece[text.len()..])?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_are_spelled_out_wherever_a_write_ends() {
        let text = "a\tcafé\x1b[2J\u{9b}\u{202e}\r\n";
        for length in 1..text.len() {
            let mut guarded = Guarded { stream: Vec::new(), unfinished: Vec::new() };
            text.as_bytes().chunks(length).for_each(|piece| guarded.write_all(piece).unwrap());
            assert_eq!(guarded.stream, "a\tcafé\\u{1b}[2J\\u{9b}\\u{202e}\\r\n".as_bytes());
        }
    }
}
