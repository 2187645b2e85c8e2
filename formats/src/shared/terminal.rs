//! Text from a trace must never act on a terminal.

use std::io::{self, IsTerminal, Write};

/// Whether it is a control character, or one that breaks or reorders a line.
fn acts_on_terminal(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with control characters, and those that reorder a line, spelled out.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if acts_on_terminal(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// The stream itself or, if it is a terminal, one that is [`escaping`].
pub fn guarded(stream: impl Write + IsTerminal + Send + 'static) -> Box<dyn Write + Send> {
    if stream.is_terminal() { Box::new(escaping(stream)) } else { Box::new(stream) }
}

/// Writes what would act on a terminal as `\u009b`, except for tabs and line feeds. JSON keeps its meaning.
pub fn escaping<W: Write>(stream: W) -> impl Write {
    Escaping { stream, unfinished: Vec::new() }
}

struct Escaping<W> {
    stream: W,
    /// The start of a character whose end is still to be written.
    unfinished: Vec<u8>,
}

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut whole = std::mem::take(&mut self.unfinished);
        whole.extend(bytes);
        let cut_character = whole.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        self.unfinished = whole.split_off(whole.len() - cut_character);
        let mut shown = Vec::with_capacity(whole.len());
        for character in String::from_utf8_lossy(&whole).chars() {
            if acts_on_terminal(character) && !matches!(character, '\n' | '\t') {
                write!(shown, "\\u{:04x}", u32::from(character))?;
            } else {
                shown.extend(character.encode_utf8(&mut [0; 4]).as_bytes());
            }
        }
        self.stream.write_all(&shown)?;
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
            let mut guarded = Escaping { stream: Vec::new(), unfinished: Vec::new() };
            for piece in text.as_bytes().chunks(length) {
                guarded.write_all(piece).unwrap();
            }
            assert_eq!(guarded.stream, "a\tcafé\\u001b[2J\\u009b\\u202e\\u000d\n".as_bytes());
        }
    }
}
