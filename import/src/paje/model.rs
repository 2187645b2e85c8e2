//! The types, values and containers of a file, which are found by alias, or else by name.

use rustc_hash::FxHashMap;
use tracemill_formats::paje::syntax::{Field, Line, Verb};
use tracemill_sdk::Color;

pub struct Type {
    pub name: String,
    /// For a type of container: a state type is defined on it.
    pub has_states: bool,
    values: Index,
}

pub struct ValueDef {
    pub name: String,
    pub color: Option<Color>,
    pub class: String,
}

pub struct Container {
    pub name: String,
    pub of_type: usize,
    /// `None` for the root.
    pub parent: Option<usize>,
    pub created: i64,
    /// A state is drawn on it.
    pub used: bool,
}

/// Each word has its meanings in order of line, since an alias may be given again.
#[derive(Default)]
struct Index {
    aliases: FxHashMap<String, Vec<(u64, usize)>>,
    names: FxHashMap<String, Vec<(u64, usize)>>,
}

impl Index {
    fn add(&mut self, line: &Line, name: &str, index: usize) {
        self.aliases.entry(line.get(Field::Alias).unwrap_or(name).into()).or_default().push((line.number, index));
        self.names.entry(name.into()).or_default().push((line.number, index));
    }

    /// The latest meaning before the line, or else the first after it.
    fn find(&self, line: &Line, field: Field) -> Option<usize> {
        let word = line.get(field)?;
        let meanings = self.aliases.get(word).or_else(|| self.names.get(word))?;
        let earlier = meanings.partition_point(|&(number, _)| number < line.number);
        let (_, meaning) = meanings[earlier.saturating_sub(1)];
        Some(meaning)
    }
}

/// The root is the first type and the first container.
pub struct Model {
    pub types: Vec<Type>,
    pub values: Vec<ValueDef>,
    pub containers: Vec<Container>,
    type_index: Index,
    container_index: Index,
}

/// Three numbers up to 1, or up to 255.
fn color(text: &str) -> Option<Color> {
    let parts = text.split([' ', ',', '\t']).filter(|part| !part.is_empty()).take(3).map(|part| part.parse().ok());
    let parts: [f32; 3] = parts.collect::<Option<Vec<_>>>()?.try_into().ok()?;
    let scale = if parts.iter().any(|&part| part > 1.0) { 1.0 } else { 255.0 };
    let [red, green, blue] = parts.map(|part| (part * scale).round() as u8);
    Some(Color(u32::from_be_bytes([0, red, green, blue])))
}

impl Model {
    pub fn new() -> Self {
        let root = || Index {
            names: ["0", "/"].map(|name| (name.into(), vec![(0, 0)])).into_iter().collect(),
            ..Index::default()
        };
        Self {
            types: vec![Type { name: String::new(), has_states: false, values: Index::default() }],
            values: Vec::new(),
            containers: vec![Container { name: "root".into(), of_type: 0, parent: None, created: 0, used: false }],
            type_index: root(),
            container_index: root(),
        }
    }

    pub fn type_of(&self, line: &Line) -> Option<usize> {
        self.type_index.find(line, Field::Type)
    }

    pub fn container(&self, line: &Line, field: Field) -> Option<usize> {
        self.container_index.find(line, field)
    }

    /// The container that an event happens on.
    pub fn subject(&self, line: &Line) -> Option<usize> {
        let fields: &[Field] = match line.verb {
            // Writers differ in what they call it.
            Verb::Destroy => &[Field::Name, Field::Alias, Field::Container],
            Verb::StartLink | Verb::EndLink => &[Field::Tip],
            _ => &[Field::Container],
        };
        self.container(line, *fields.iter().find(|&&field| line.get(field).is_some())?)
    }

    pub fn value(&self, line: &Line, of_type: usize) -> Option<usize> {
        self.types[of_type].values.find(line, Field::Value)
    }

    /// Takes a definition, or the creation of a container. `None` if it lacks something.
    pub fn define(&mut self, line: &Line, time: i64) -> Option<()> {
        let name = line.get(Field::Name)?;
        let of_type = self.type_of(line);
        match line.verb {
            Verb::Create => {
                let of_type = of_type?;
                let parent = Some(self.container(line, Field::Container)?);
                self.container_index.add(line, name, self.containers.len());
                self.containers.push(Container { name: name.into(), of_type, parent, created: time, used: false });
            }
            Verb::DefineValue => {
                self.types[of_type?].values.add(line, name, self.values.len());
                let color = line.get(Field::Color).and_then(color);
                let class = line.get(Field::Class).unwrap_or_default().into();
                self.values.push(ValueDef { name: name.into(), color, class });
            }
            verb => {
                self.types[of_type.unwrap_or(0)].has_states |= verb == Verb::DefineStateType;
                self.type_index.add(line, name, self.types.len());
                self.types.push(Type { name: name.into(), has_states: false, values: Index::default() });
            }
        }
        Some(())
    }

    pub fn type_name(&self, container: usize) -> &str {
        &self.types[self.containers[container].of_type].name
    }
}
