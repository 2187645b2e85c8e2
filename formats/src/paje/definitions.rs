//! The header of a written file, and the types and values, each defined at its first use.

use crate::shared::buffer::{Append, Short, shortened};
use crate::shared::recent::RecentCache;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use tracemill_model::Catalog;
use tracemill_sdk::{Color, Counter, Location, LocationKind, Name, PerLocation, State};

/// With its fields, the longest line stays under the 4,096 bytes that ViTE reads.
const LONGEST_TEXT: usize = 3600;
/// Every alias starts with this, and no name that could be taken for an alias does.
const ALIAS_MARK: char = '~';

/// Each kind of line, numbered by its position. The commonest have one digit.
const EVENTS: [(&str, &str); 16] = [
    ("PushState", "Time:date Type Container Value"),
    ("PopState", "Time:date Type Container"),
    ("PushState", "Time:date Type Container Value Arguments"),
    ("NewEvent", "Time:date Type Container Value"),
    ("SetVariable", "Time:date Type Container Value:double"),
    ("StartLink", "Time:date Type Container Value StartContainer Key"),
    ("StartLink", "Time:date Type Container Value StartContainer Key Size:double Tag:int Receiver:int"),
    ("EndLink", "Time:date Type Container Value EndContainer Key"),
    ("CreateContainer", "Time:date Alias Type Container Name"),
    ("DestroyContainer", "Time:date Type Name"),
    ("DefineContainerType", "Alias Type Name"),
    ("DefineStateType", "Alias Type Name"),
    ("DefineEventType", "Alias Type Name"),
    ("DefineVariableType", "Alias Type Name Color:color"),
    ("DefineLinkType", "Alias Type StartContainerType EndContainerType Name"),
    ("DefineEntityValue", "Alias Type Name Color:color Class"),
];
pub const PUSH: &[u8; 2] = b"0 ";
pub const POP: &[u8; 2] = b"1 ";
pub const PUSH_WITH_ARGUMENTS: &[u8; 2] = b"2 ";
pub const NEW_EVENT: &[u8; 2] = b"3 ";
pub const SET_VARIABLE: &[u8; 2] = b"4 ";
pub const START_LINK: &[u8; 2] = b"5 ";
pub const START_MESSAGE: &[u8; 2] = b"6 ";
pub const END_LINK: &[u8; 2] = b"7 ";
pub const CREATE_CONTAINER: &[u8; 2] = b"8 ";
pub const DESTROY_CONTAINER: &[u8; 2] = b"9 ";
const DEFINE_CONTAINER_TYPE: &str = "10";
const DEFINE_STATE_TYPE: &str = "11";
const DEFINE_EVENT_TYPE: &str = "12";
const DEFINE_VARIABLE_TYPE: &str = "13";
const DEFINE_LINK_TYPE: &str = "14";
const DEFINE_VALUE: &str = "15";

/// With the blank before it.
pub type Alias = Short<15>;

/// A state, and whether it is drawn as a span.
pub type Drawn = (State, bool);

/// A position in [`Definitions::types`].
pub type ContainerType = u32;
pub const ROOT_TYPE: ContainerType = 0;

/// The name of the type of container that a location gets. A lane has no kind.
pub fn type_name(kind: Option<LocationKind>) -> &'static str {
    match kind {
        None => "Lane",
        Some(LocationKind::Process) => "Process",
        Some(LocationKind::Device) => "Device",
        Some(LocationKind::Queue) => "Queue",
        Some(_) => "Thread",
    }
}

/// What belongs to one type of container.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Member {
    StateType,
    EventType,
    Variable(Counter),
    LinkTypeTo(ContainerType),
    LinkValue(ContainerType, Option<Name>),
    EventValue(Name),
}

/// The text being written, and what it has defined so far.
pub struct Definitions {
    pub text: Vec<u8>,
    /// How many names had to be changed.
    pub altered: u64,
    aliases: u32,
    pub types: Vec<Alias>,
    child_types: FxHashMap<(ContainerType, Option<LocationKind>), ContainerType>,
    location_types: PerLocation<Option<ContainerType>>,
    members: FxHashMap<(ContainerType, Member), Alias>,
    state_values: FxHashMap<(ContainerType, Drawn), Alias>,
    recent_values: RecentCache<Alias>,
    recent_links: RecentCache<Short<24>>,
}

impl Definitions {
    pub fn new() -> Self {
        let mut text = Vec::new();
        for (number, (event, fields)) in EVENTS.iter().enumerate() {
            text.text(format!("%EventDef Paje{event} {number}\n"));
            for field in fields.split(' ') {
                let (name, kind) = field.split_once(':').unwrap_or((field, "string"));
                text.text(format!("% {name} {kind}\n"));
            }
            text.text("%EndEventDef\n");
        }
        Self {
            text,
            altered: 0,
            aliases: 0,
            types: vec![Alias::new(&[b" 0"])],
            child_types: FxHashMap::default(),
            location_types: PerLocation::default(),
            members: FxHashMap::default(),
            state_values: FxHashMap::default(),
            recent_values: RecentCache::default(),
            recent_links: RecentCache::default(),
        }
    }

    pub fn new_alias(&mut self) -> Alias {
        self.aliases += 1;
        Alias::new(&[format!(" {ALIAS_MARK}{:x}", self.aliases).as_bytes()])
    }

    /// Appends a blank and a name. The format has no escapes, so some names must change.
    pub fn quote(&mut self, name: &str) {
        let safe = |c: char| match c {
            '"' => '\'',
            _ if c.is_control() => ' ',
            _ => c,
        };
        let mut text = Cow::from(shortened(name, LONGEST_TEXT));
        if !text.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'"') {
            text = text.chars().map(safe).collect();
        }
        if text.is_empty() || text.strip_prefix(ALIAS_MARK).is_some_and(|rest| u64::from_str_radix(rest, 16).is_ok()) {
            text.to_mut().push(' ');
        }
        self.altered += u64::from(text != name);
        self.text.text(" \"").text(&*text).text("\"");
    }

    fn define(&mut self, event: &str, references: &[Alias], name: &str, rest: &str) -> Alias {
        let alias = self.new_alias();
        self.text.text(event).short(&alias);
        for reference in references {
            self.text.short(reference);
        }
        self.quote(name);
        self.text.text(rest).text("\n");
        alias
    }

    pub fn child_type(&mut self, parent: ContainerType, kind: Option<LocationKind>) -> ContainerType {
        if let Some(&known) = self.child_types.get(&(parent, kind)) {
            return known;
        }
        let alias = self.define(DEFINE_CONTAINER_TYPE, &[self.types[parent as usize]], type_name(kind), "");
        self.types.push(alias);
        *self.child_types.entry((parent, kind)).or_insert(self.types.len() as u32 - 1)
    }

    /// An arrow needs this for a location that may not have begun.
    #[inline(always)]
    pub fn type_of(&mut self, catalog: &Catalog, location: Location) -> ContainerType {
        self.location_types.of(location).unwrap_or_else(|| self.define_types_down_to(catalog, location))
    }

    #[cold]
    fn define_types_down_to(&mut self, catalog: &Catalog, location: Location) -> ContainerType {
        let ancestors = std::iter::successors(Some(location), |&location| catalog[location].parent);
        let untyped: Vec<_> = ancestors.take_while(|&location| self.location_types.of(location).is_none()).collect();
        let mut latest = ROOT_TYPE;
        for &location in untyped.iter().rev() {
            let parent = catalog[location].parent.and_then(|parent| *self.location_types.of(parent));
            latest = self.child_type(parent.unwrap_or(ROOT_TYPE), Some(catalog[location].kind));
            *self.location_types.of(location) = Some(latest);
        }
        latest
    }

    #[inline]
    fn member(
        &mut self,
        owner: ContainerType,
        member: Member,
        define: impl FnOnce(&mut Self, Alias) -> Alias,
    ) -> Alias {
        if let Some(&known) = self.members.get(&(owner, member)) {
            return known;
        }
        let alias = define(self, self.types[owner as usize]);
        self.members.insert((owner, member), alias);
        alias
    }

    pub fn state_type(&mut self, owner: ContainerType) -> Alias {
        self.member(owner, Member::StateType, |this, owner| this.define(DEFINE_STATE_TYPE, &[owner], "State", ""))
    }

    pub fn event_type(&mut self, owner: ContainerType) -> Alias {
        self.member(owner, Member::EventType, |this, owner| this.define(DEFINE_EVENT_TYPE, &[owner], "Event", ""))
    }

    pub fn variable(&mut self, catalog: &Catalog, owner: ContainerType, counter: Counter) -> Alias {
        self.member(owner, Member::Variable(counter), |this, owner| {
            this.define(DEFINE_VARIABLE_TYPE, &[owner], &catalog[counter].name, &color_text(Color(0x0072b2)))
        })
    }

    #[inline(always)]
    pub fn state_value(&mut self, catalog: &Catalog, owner: ContainerType, state: Drawn) -> Alias {
        let key = u64::from(owner) << 33 | u64::from(state.1) << 32 | u64::from(state.0.0);
        match self.recent_values.get(key) {
            Some(&known) => known,
            None => {
                let value = self.define_state_value(catalog, owner, state);
                self.recent_values.put(key, value)
            }
        }
    }

    #[cold]
    fn define_state_value(&mut self, catalog: &Catalog, owner: ContainerType, state: Drawn) -> Alias {
        if let Some(&known) = self.state_values.get(&(owner, state)) {
            return known;
        }
        let info = &catalog[state.0];
        let state_type = self.state_type(owner);
        let class = crate::shared::own_names::class_word(info, state.1);
        let alias =
            self.define(DEFINE_VALUE, &[state_type], &info.name, &format!("{} {class}", color_text(info.color)));
        *self.state_values.entry((owner, state)).or_insert(alias)
    }

    fn plain_value(&mut self, value_type: Alias, name: &str) -> Alias {
        self.define(DEFINE_VALUE, &[value_type], name, &format!("{} none", color_text(Color(0x999999))))
    }

    pub fn event_value(&mut self, catalog: &Catalog, owner: ContainerType, name: Name) -> Alias {
        self.member(owner, Member::EventValue(name), |this, _| {
            let event_type = this.event_type(owner);
            this.plain_value(event_type, &catalog[name])
        })
    }

    /// The type, the owner and the value of a link. A message has no name.
    #[inline(always)]
    pub fn link(&mut self, catalog: &Catalog, from: Location, to: Location, name: Option<Name>) -> Short<24> {
        let from = self.type_of(catalog, from);
        let to = self.type_of(catalog, to);
        let key = u64::from(from) << 44 | u64::from(to) << 23 | name.map_or(0, |name| u64::from(name.0) + 1);
        match self.recent_links.get(key) {
            Some(&known) => known,
            None => {
                let link = self.define_link(catalog, from, to, name);
                self.recent_links.put(key, link)
            }
        }
    }

    #[cold]
    fn define_link(
        &mut self,
        catalog: &Catalog,
        from: ContainerType,
        to: ContainerType,
        name: Option<Name>,
    ) -> Short<24> {
        let link_type = self.member(from, Member::LinkTypeTo(to), |this, from| {
            this.define(DEFINE_LINK_TYPE, &[this.types[ROOT_TYPE as usize], from, this.types[to as usize]], "Link", "")
        });
        let value = self.member(from, Member::LinkValue(to, name), |this, _| {
            this.plain_value(link_type, name.map_or("message", |name| &catalog[name]))
        });
        Short::new(&[link_type.bytes(), b" 0", value.bytes()])
    }
}

fn color_text(Color(rgb): Color) -> String {
    let [_, red, green, blue] = rgb.to_be_bytes().map(|part| f32::from(part) / 255.0);
    format!(" \"{red:.3} {green:.3} {blue:.3}\"")
}
