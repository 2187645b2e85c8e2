//! Lines, their tokens, and the header that says what each token is.

use crate::shared::lines::TextLines;
use crate::shared::text::decoded;
use rustc_hash::FxHashMap;
use std::ops::Range;
use tracemill_model::{Anomaly, InputFile, ReadError};

const LONGEST_LINE: u64 = 1 << 20;
const MOST_FIELDS: usize = 256;

pub const BAD_LINE: Anomaly = Anomaly {
    kind: "invalid_line",
    advice: "A line is cut short, is over 1 MiB long, does not fit its definition, or has a time or a value that is not a number. It was skipped.",
};

/// Whether a file that begins like this is a Paje trace.
pub fn recognize(head: &[u8]) -> bool {
    let bytes = decoded(head);
    let text = String::from_utf8_lossy(&bytes);
    let mut lines = text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
    let first = lines.find(|line| !line.starts_with('#')).and_then(|line| line.strip_prefix('%'));
    first.is_some_and(|rest| rest.trim_start().starts_with("EventDef"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    DefineContainerType,
    DefineStateType,
    DefineOtherType,
    DefineValue,
    Create,
    Destroy,
    SetState,
    PushState,
    PopState,
    ResetState,
    NewEvent,
    SetVariable,
    AddVariable,
    SubVariable,
    StartLink,
    EndLink,
}

#[derive(Clone, Copy)]
pub enum Field {
    Time,
    Type,
    Container,
    Name,
    Alias,
    Value,
    Color,
    /// The container at this end of a link.
    Tip,
    Key,
    Class,
}

#[derive(Default)]
struct Shape {
    verb: Option<Verb>,
    /// By [`Field`].
    positions: [Option<usize>; 10],
    /// The position, the name, and whether it is declared as a number.
    extras: Vec<(usize, String, bool)>,
    tokens: usize,
}

impl Shape {
    fn new(event: &str) -> Self {
        use Verb::*;
        let verb = match event.strip_prefix("Paje").unwrap_or_default() {
            "DefineContainerType" => Some(DefineContainerType),
            "DefineStateType" => Some(DefineStateType),
            "DefineEventType" | "DefineVariableType" | "DefineLinkType" => Some(DefineOtherType),
            "DefineEntityValue" => Some(DefineValue),
            "CreateContainer" => Some(Create),
            "DestroyContainer" => Some(Destroy),
            other => [
                SetState,
                PushState,
                PopState,
                ResetState,
                NewEvent,
                SetVariable,
                AddVariable,
                SubVariable,
                StartLink,
                EndLink,
            ]
            .into_iter()
            .find(|verb| format!("{verb:?}") == other),
        };
        Self { verb, tokens: 1, ..Self::default() }
    }

    fn add(&mut self, name: &str, of_type: &str) {
        let field = match name {
            "Time" => Some(Field::Time),
            "Type" | "ContainerType" | "EntityType" => Some(Field::Type),
            "Container" => Some(Field::Container),
            "Name" => Some(Field::Name),
            "Alias" => Some(Field::Alias),
            "Value" => Some(Field::Value),
            "Color" => Some(Field::Color),
            "StartContainer" | "EndContainer" | "SourceContainer" | "DestContainer" => Some(Field::Tip),
            "Key" => Some(Field::Key),
            "Class" if self.verb == Some(Verb::DefineValue) => Some(Field::Class),
            _ => None,
        };
        match field {
            Some(field) => self.positions[field as usize] = Some(self.tokens),
            None if self.tokens < MOST_FIELDS => self.extras.push((self.tokens, name.into(), of_type != "string")),
            None => {}
        }
        self.tokens += 1;
    }
}

/// A line of the body.
pub struct Line<'a> {
    pub verb: Verb,
    pub number: u64,
    /// The header defines a link with a receiver, as we write for a message.
    pub file_has_messages: bool,
    shape: &'a Shape,
    text: &'a str,
    tokens: &'a [Range<usize>],
}

impl<'a> Line<'a> {
    #[inline]
    pub fn get(&self, field: Field) -> Option<&'a str> {
        Some(&self.text[self.tokens[self.shape.positions[field as usize]?].clone()])
    }

    /// The name, the text, and whether it is declared as a number.
    pub fn extras(&self) -> impl Iterator<Item = (&'a str, &'a str, bool)> {
        self.shape
            .extras
            .iter()
            .map(|(position, name, numeric)| (name.as_str(), &self.text[self.tokens[*position].clone()], *numeric))
    }
}

/// Returns `false` if a quote is left open.
fn tokenize(text: &str, tokens: &mut Vec<Range<usize>>) -> bool {
    let bytes = text.as_bytes();
    let mut at = 0;
    tokens.clear();
    while let Some(&byte) = bytes.get(at).filter(|&&byte| byte != b'#') {
        if byte == b'"' {
            let Some(length) = bytes[at + 1..].iter().position(|&byte| byte == b'"') else { return false };
            tokens.push(at + 1..at + 1 + length);
            at += length + 2;
        } else {
            let length = bytes[at..].iter().take_while(|byte| !byte.is_ascii_whitespace()).count();
            tokens.extend((length > 0).then_some(at..at + length));
            at += length.max(1);
        }
    }
    true
}

pub struct Lines {
    pub input: TextLines,
    text: String,
    tokens: Vec<Range<usize>>,
    shapes: FxHashMap<String, Shape>,
    /// The id of the definition being read.
    defining: Option<String>,
    has_messages: bool,
}

impl Lines {
    pub fn new(file: &InputFile) -> Self {
        Self {
            input: TextLines::new(file, LONGEST_LINE),
            text: String::new(),
            tokens: Vec::new(),
            shapes: FxHashMap::default(),
            defining: None,
            has_messages: false,
        }
    }

    /// Reads up to the next line of the body. The inner `None` is one that is invalid.
    pub fn next_line(&mut self) -> Result<Option<Option<Line<'_>>>, ReadError> {
        loop {
            let mut bytes = std::mem::take(&mut self.text).into_bytes();
            match self.input.read(&mut bytes)? {
                None => return Ok(None),
                Some(false) => return Ok(Some(None)),
                Some(true) => {}
            }
            self.text =
                String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
            if self.text.trim_start().starts_with('%') {
                self.header_line();
            } else if !tokenize(&self.text, &mut self.tokens) {
                return Ok(Some(None));
            } else if let Some(id) = self.tokens.first() {
                let shape = self.shapes.get(&self.text[id.clone()]).filter(|shape| shape.tokens == self.tokens.len());
                let line = shape.and_then(|shape| {
                    Some(Line {
                        verb: shape.verb?,
                        number: self.input.number,
                        file_has_messages: self.has_messages,
                        shape,
                        text: &self.text,
                        tokens: &self.tokens,
                    })
                });
                return Ok(Some(line));
            }
        }
    }

    fn header_line(&mut self) {
        let words: Vec<_> =
            self.text.trim_start()[1..].split_whitespace().take(3).map(|word| word.trim_matches('"')).collect();
        match words[..] {
            ["EventDef", event, id] => {
                self.shapes.insert(id.into(), Shape::new(event));
                self.defining = Some(id.into());
            }
            ["EndEventDef", ..] => self.defining = None,
            [name, of_type, ..] => {
                if let Some(shape) = self.defining.as_ref().and_then(|id| self.shapes.get_mut(id)) {
                    shape.add(name, of_type);
                    self.has_messages |= shape.verb == Some(Verb::StartLink) && name == "Receiver";
                }
            }
            _ => {}
        }
    }
}
