//! The elements of a module file, each with its place.

use crate::declarative::rules::{Mistake, Source};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

const MOST_DEPTH: usize = 32;
const MOST_ATTRIBUTES: usize = 32;

pub struct Element<'a> {
    source: &'a Source,
    offset: usize,
    pub name: String,
    attributes: Vec<Attribute<'a>>,
    pub children: Vec<Element<'a>>,
}

pub struct Attribute<'a> {
    source: &'a Source,
    offset: usize,
    name: String,
    pub value: String,
}

impl Attribute<'_> {
    pub fn mistake(&self, cause: impl std::fmt::Display) -> Mistake {
        self.source.mistake(self.offset, format!("{}: {cause}", self.name))
    }

    /// The meaning of a value that must be one of some words, in any letter case.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, Mistake> {
        let found =
            choices.iter().find(|choice| choice.0.eq_ignore_ascii_case(self.value.trim())).map(|choice| choice.1);
        let words = || choices.iter().map(|choice| choice.0).collect::<Vec<_>>().join(", ");
        found.ok_or_else(|| self.mistake(format_args!("\"{}\" is not one of {}", self.value, words())))
    }
}

impl<'a> Element<'a> {
    pub fn mistake(&self, cause: impl ToString) -> Mistake {
        self.source.mistake(self.offset, cause)
    }

    pub fn get(&self, name: &str) -> Option<&Attribute<'a>> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    pub fn require(&self, name: &str) -> Result<&Attribute<'a>, Mistake> {
        let attribute =
            self.get(name).ok_or_else(|| self.mistake(format!("<{}> needs the attribute {name}", self.name)))?;
        if attribute.value.trim().is_empty() { Err(attribute.mistake("it is empty")) } else { Ok(attribute) }
    }

    /// Refuses any other attribute, since a misspelt one would be ignored in silence.
    pub fn allow(&self, names: &[&str]) -> Result<(), Mistake> {
        let is_of_xml = |name: &str| name.starts_with("xmlns") || name.starts_with("xsi:");
        match self.attributes.iter().find(|attribute| !names.contains(&&*attribute.name) && !is_of_xml(&attribute.name))
        {
            Some(other) if names.is_empty() => Err(other.mistake(format_args!("<{}> has no attributes", self.name))),
            Some(other) => {
                Err(other.mistake(format_args!("<{}> has no such attribute, only {}", self.name, names.join(", "))))
            }
            None => Ok(()),
        }
    }

    /// The same, for an element that has no content.
    pub fn leaf(&self, names: &[&str]) -> Result<(), Mistake> {
        self.allow(names)?;
        self.children
            .first()
            .map_or(Ok(()), |child| Err(child.mistake(format!("<{}> cannot be inside <{}>", child.name, self.name))))
    }

    fn new(source: &'a Source, offset: usize, tag: &BytesStart) -> Result<Self, Mistake> {
        let mut element =
            Self { source, offset, name: tag.name().as_ref().into(), attributes: Vec::new(), children: Vec::new() };
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(|error| element.mistake(causes(&error)))?;
            let name = attribute.key.as_ref().into();
            let offset = source.offset_of(attribute.key.as_ref());
            let value = attribute
                .normalized_value(XmlVersion::Implicit1_0)
                .map_err(|error| source.mistake(offset, causes(&error)))?;
            element.attributes.push(Attribute { source, offset, name, value: value.into() });
            if element.attributes.len() > MOST_ATTRIBUTES {
                return Err(element.mistake(format!("an element passes the limit of {MOST_ATTRIBUTES} attributes")));
            }
        }
        Ok(element)
    }
}

pub fn parse(source: &Source) -> Result<Element<'_>, Mistake> {
    let mut reader = Reader::from_str(&source.0);
    let mut open = Vec::<Element>::new();
    let mut root = None;
    loop {
        let offset = reader.buffer_position() as usize;
        let complete = match reader
            .read_event()
            .map_err(|error| source.mistake(reader.error_position() as usize, causes(&error)))?
        {
            Event::Start(_) | Event::Empty(_) if open.len() >= MOST_DEPTH => {
                return Err(source.mistake(offset, format!("elements pass the limit of {MOST_DEPTH} levels")));
            }
            Event::Start(tag) => {
                open.push(Element::new(source, offset, &tag)?);
                None
            }
            Event::Empty(tag) => Some(Element::new(source, offset, &tag)?),
            Event::End(_) => open.pop(),
            Event::Comment(_) | Event::Decl(_) | Event::PI(_) => None,
            Event::Text(text) if text.trim().is_empty() => None,
            Event::DocType(_) => {
                return Err(source.mistake(offset, "a DOCTYPE, and so any entity of its own, is not allowed"));
            }
            Event::Eof => {
                return match (open.last(), root) {
                    (Some(element), _) => Err(element.mistake(format!("<{}> is never closed", element.name))),
                    (None, root) => root.ok_or_else(|| source.mistake(offset, "there is no <module>")),
                };
            }
            _ => {
                let text = source.0.get(offset..).unwrap_or("").trim_start();
                return Err(
                    source.mistake(source.offset_of(text), "text has no meaning here; use <!-- --> for a comment")
                );
            }
        };
        match (complete, open.last_mut()) {
            (Some(element), Some(parent)) => parent.children.push(element),
            (Some(element), None) if root.is_some() => return Err(element.mistake("a file holds one <module>")),
            (Some(element), None) => root = Some(element),
            (None, _) => {}
        }
    }
}

fn causes(error: &dyn std::error::Error) -> String {
    error.source().map_or(error.to_string(), |cause| format!("{error}: {}", causes(cause)))
}
