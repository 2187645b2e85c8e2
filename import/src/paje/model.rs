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
    pub has_children: bool,
    lineage: Lineage,
}

/// The containers that may be the process of one. Each is that container, or lies above it.
#[derive(Clone, Copy, Default)]
struct Lineage {
    /// The nearest whose type is called "process".
    named: Option<usize>,
    /// Those one, two and three levels below the root.
    levels: [Option<usize>; 3],
}

/// What a word stands for from each line on, since an alias may be given again.
#[derive(Default)]
struct Meanings {
    as_alias: Vec<(u64, usize)>,
    as_name: Vec<(u64, usize)>,
    was_taken_for_name: bool,
}

impl Meanings {
    /// An alias comes before a name.
    #[inline]
    fn at(&self, line: u64) -> Option<usize> {
        meaning_at(&self.as_alias, line).or_else(|| meaning_at(&self.as_name, line))
    }
}

/// The latest meaning before the line, or else the first after it.
fn meaning_at(meanings: &[(u64, usize)], line: u64) -> Option<usize> {
    let earlier = meanings.partition_point(|&(number, _)| number < line);
    meanings.get(earlier.saturating_sub(1)).map(|&(_, meaning)| meaning)
}

#[derive(Default)]
struct Index {
    words: FxHashMap<Box<str>, Meanings>,
    has_missed: bool,
    /// A word may have got a meaning that it should have had in an earlier line.
    was_defined_late: bool,
}

impl Index {
    fn add(&mut self, line: &Line, name: &str, index: usize) {
        let alias = self.words.entry(line.get(Field::Alias).unwrap_or(name).into()).or_default();
        alias.as_alias.push((line.number, index));
        self.was_defined_late |= alias.was_taken_for_name || self.has_missed;
        self.words.entry(name.into()).or_default().as_name.push((line.number, index));
    }

    fn find(&self, word: &str, line: u64) -> Option<usize> {
        self.words.get(word)?.at(line)
    }

    /// As `find`, and it notes what a later definition could overturn.
    #[inline]
    fn find_for_event(&mut self, line: &Line, field: Field) -> Option<usize> {
        let Some(meanings) = self.words.get_mut(line.get(field)?) else {
            self.has_missed = true;
            return None;
        };
        meanings.was_taken_for_name |= meanings.as_alias.is_empty();
        meanings.at(line.number)
    }
}

/// The root is the first type and the first container.
pub struct Model {
    pub types: Vec<Type>,
    pub values: Vec<ValueDef>,
    pub containers: Vec<Container>,
    type_index: Index,
    container_index: Index,
    /// The first container of each sort that a lineage has.
    firsts: Lineage,
    has_several_tops: bool,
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
        let root = || {
            let meanings = || Meanings { as_name: vec![(0, 0)], ..Meanings::default() };
            Index { words: ["0", "/"].into_iter().map(|name| (name.into(), meanings())).collect(), ..Index::default() }
        };
        let lineage = Lineage::default();
        Self {
            types: vec![Type { name: String::new(), has_states: false, values: Index::default() }],
            values: Vec::new(),
            containers: vec![Container {
                name: "root".into(),
                of_type: 0,
                parent: None,
                created: 0,
                used: false,
                has_children: false,
                lineage,
            }],
            type_index: root(),
            container_index: root(),
            firsts: lineage,
            has_several_tops: false,
        }
    }

    pub fn type_of(&mut self, event: &Line) -> Option<usize> {
        self.type_index.find_for_event(event, Field::Type)
    }

    pub fn container(&mut self, event: &Line, field: Field) -> Option<usize> {
        self.container_index.find_for_event(event, field)
    }

    /// Whether an event may have been given another type or container than it would get now.
    pub fn was_defined_late(&self) -> bool {
        self.type_index.was_defined_late || self.container_index.was_defined_late
    }

    /// The container that an event happens on.
    pub fn subject(&mut self, line: &Line) -> Option<usize> {
        let fields: &[Field] = match line.verb {
            // Writers differ in what they call it.
            Verb::Destroy => &[Field::Name, Field::Alias, Field::Container],
            Verb::StartLink | Verb::EndLink => &[Field::Tip],
            _ => &[Field::Container],
        };
        self.container(line, *fields.iter().find(|&&field| line.get(field).is_some())?)
    }

    /// No later definition changes this.
    pub fn value_with_alias(&self, of_type: usize, word: &str, line: u64) -> Option<usize> {
        meaning_at(&self.types[of_type].values.words.get(word)?.as_alias, line)
    }

    pub fn value(&self, of_type: usize, word: &str, line: u64) -> Option<usize> {
        self.types[of_type].values.find(word, line)
    }

    /// Takes a definition, or the creation of a container. `None` if it lacks something.
    pub fn define(&mut self, line: &Line, time: i64) -> Option<()> {
        let name = line.get(Field::Name)?;
        let of_type = line.get(Field::Type).and_then(|word| self.type_index.find(word, line.number));
        match line.verb {
            Verb::Create => {
                let of_type = of_type?;
                let parent = self.container_index.find(line.get(Field::Container)?, line.number)?;
                let lineage = self.lineage_of_new(of_type, parent);
                self.container_index.add(line, name, self.containers.len());
                self.containers[parent].has_children = true;
                let parent = Some(parent);
                self.containers.push(Container {
                    name: name.into(),
                    of_type,
                    parent,
                    created: time,
                    used: false,
                    has_children: false,
                    lineage,
                });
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

    fn lineage_of_new(&mut self, of_type: usize, parent: usize) -> Lineage {
        let own = Some(self.containers.len());
        let mut lineage = self.containers[parent].lineage;
        if self.types[of_type].name.eq_ignore_ascii_case("process") {
            lineage.named = own;
            self.firsts.named = self.firsts.named.or(own);
        }
        if let Some(level) = lineage.levels.iter().position(Option::is_none) {
            self.has_several_tops |= level == 0 && self.firsts.levels[0].is_some();
            lineage.levels[level] = own;
            self.firsts.levels[level] = self.firsts.levels[level].or(own);
        }
        lineage
    }

    /// The processes are the containers whose type is called "process". Else they are the topmost ones, apart from a lone
    /// one that only groups others.
    fn process_in(&self, lineage: Lineage) -> Option<usize> {
        match self.firsts.levels {
            _ if self.firsts.named.is_some() => lineage.named,
            [None, ..] => Some(0),
            [Some(top), _, Some(_)] if !self.has_several_tops && !self.containers[top].used => lineage.levels[1],
            _ => lineage.levels[0],
        }
    }

    /// There is none for a container above the processes.
    pub fn process_of(&self, container: usize) -> Option<usize> {
        self.process_in(self.containers[container].lineage)
    }

    /// Containers above the processes go into the first one, beside its threads.
    pub fn played_in(&self, container: usize) -> usize {
        self.process_of(container).or(self.process_in(self.firsts)).unwrap_or(0)
    }

    pub fn type_name(&self, container: usize) -> &str {
        &self.types[self.containers[container].of_type].name
    }
}
