//! Names and lines for Python's frames, from the parts of their code objects that the process has copied.

mod line_tables;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::Path;

use super::names::Name;
use super::parts::Event;
use crate::part::{self, PythonCode};

struct Code<'a> {
    function: Name,
    minor_version: u32,
    line_table: &'a [u8],
}

pub struct Codes<'a>(HashMap<u64, Code<'a>>);

impl<'a> Codes<'a> {
    pub fn among(definitions: &[Event<'a>]) -> Self {
        let codes = definitions.iter().filter(|definition| definition.code == part::PYTHON_CODE);
        Self(codes.filter_map(|definition| read_code(definition.body)).collect())
    }

    /// The function of a frame, and its line. `None` for a frame that the program did not call.
    pub fn place(&self, code: u64, offset: u64) -> Option<(&Name, u32)> {
        let Code { function, minor_version, line_table } = self.0.get(&code)?;
        // From 3.13, this one checks what a constructor returns.
        let is_made_up = function.name == "__init__" && function.file == "__init__";
        let line = line_tables::line_at(*minor_version, line_table, function.line, offset);
        (!is_made_up).then_some((function, line.unwrap_or(function.line)))
    }
}

fn read_code(body: &[u8]) -> Option<(u64, Code<'_>)> {
    let (head, rest) = body.split_first_chunk()?;
    let PythonCode { id, minor_version, first_line, widths, sizes } = PythonCode::from_bytes(head);
    let (name, rest) = rest.split_at_checked(sizes[0] as usize)?;
    let (file, line_table) = rest.split_at_checked(sizes[1] as usize)?;
    let file = text(file, widths[1]);
    let name = match text(name, widths[0]) {
        name if name == "<module>" => format!("<module> {}", module_of(&file)),
        name if name.is_empty() => "(unknown)".into(),
        name => name.replace(".<locals>.", "."),
    };
    Some((id.into(), Code { function: Name { name, file, line: first_line }, minor_version, line_table }))
}

/// Each character is its code point, in as many bytes as the widest needs.
fn text(bytes: &[u8], width: u32) -> String {
    let mut text = String::new();
    for character in bytes.chunks(width.clamp(1, 4) as usize) {
        let code_point = character.iter().rev().fold(0, |high, &byte| high << 8 | u32::from(byte));
        text.push(char::from_u32(code_point).filter(|&own| own != '\0').unwrap_or(char::REPLACEMENT_CHARACTER));
    }
    text
}

/// The code of every module has the same name, so its file must tell them apart.
fn module_of(file: &str) -> String {
    let path = Path::new(file);
    let is_package = path.ends_with("__init__.py") || path.ends_with("__main__.py");
    let name = if is_package { path.parent().and_then(Path::file_name) } else { path.file_name() };
    name.map_or(file.into(), |name| name.display().to_string())
}
