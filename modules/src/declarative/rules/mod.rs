//! What XML and `.tpl` modules are compiled to: for each code, its parameters and its actions.

pub mod facts;
mod run;
mod source;

pub use source::{MOST_SOURCE_BYTES, Mistake, Source};

use crate::factory::ModuleFactory;
use facts::{FactForm, Given};
use std::collections::BTreeMap;
use std::sync::Arc;
use tracemill_sdk::*;

#[derive(Default)]
pub struct Program {
    pub name: String,
    pub summary: String,
    pub states: Vec<StateRule>,
    pub counters: Vec<CounterRule>,
    /// The names of instants and arrows.
    pub names: Vec<Template>,
    pub fxt: BTreeMap<u64, Arc<Rule>>,
    pub litl: BTreeMap<u64, Arc<Rule>>,
    pub containers_agree: bool,
}

#[derive(Clone)]
pub struct StateRule {
    pub name: Template,
    pub class: Class,
    pub color: Option<Color>,
}

pub struct CounterRule {
    pub name: String,
    pub unit: String,
    pub per_process: bool,
}

#[derive(Default)]
pub struct Rule {
    pub params: Vec<Type>,
    /// An event with fewer than these many is short.
    pub required: usize,
    pub actions: Vec<Action>,
    /// The rank of the event's process.
    pub rank: Option<Operand>,
}

/// Sizes are in bytes; 0 is the recording process's word.
#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Signed(usize),
    Unsigned(usize),
    Float(usize),
    Pointer,
    Text,
}

#[derive(Clone, Default)]
pub struct Template(pub Vec<Piece>);

#[derive(Clone)]
pub enum Piece {
    Text(String),
    Param(usize),
    Hex(usize),
}

impl Template {
    pub fn plain(text: &str) -> Self {
        Self(vec![Piece::Text(text.into())])
    }

    fn as_plain(&self) -> Option<&str> {
        if let [Piece::Text(text)] = &self.0[..] { Some(text) } else { None }
    }
}

#[derive(Clone, PartialEq, PartialOrd)]
pub enum Datum<T = String> {
    Whole(i128),
    Real(f64),
    Text(T),
}

#[derive(Clone)]
pub enum Operand {
    Param(usize),
    Constant(Datum),
}

/// The position of an argument's name in [`Program::names`], and of its parameter.
pub type Argument = (usize, usize);

/// Where the value of a fact's field comes from.
#[derive(Clone)]
pub enum FieldRule {
    Constant(Given),
    Number(Operand),
    State(usize),
    Name(usize),
    /// Its functions, from the outermost in, with `;` between them.
    Stack(Template),
    Communicator(Template),
    Device(Template),
    Queue(Template),
    Thread(Operand),
}

#[derive(Clone)]
pub enum Members {
    /// The ranks below this number.
    First(Operand),
    Listed(Vec<Operand>),
}

/// States, counters and names are their positions in the program.
#[derive(Clone)]
pub enum Action {
    Push {
        state: usize,
        args: Vec<Argument>,
    },
    Replace {
        state: usize,
    },
    Pop {
        state: Option<usize>,
    },
    Instant {
        name: usize,
        args: Vec<Argument>,
    },
    Set {
        counter: usize,
        value: Operand,
    },
    Add {
        counter: usize,
        value: Operand,
        sign: f64,
    },
    Arrow {
        begins: bool,
        name: usize,
        key: Vec<Operand>,
        per_process: bool,
    },
    Label(Template),
    Fact {
        form: &'static FactForm,
        fields: Vec<(&'static str, FieldRule)>,
    },
    Communicator {
        name: Template,
        members: Members,
    },
    /// Each test accepts a parameter that is less than, equal to or greater than its operand.
    If {
        param: usize,
        tests: Vec<([bool; 3], Operand)>,
        then: Vec<Action>,
        otherwise: Vec<Action>,
    },
}

impl Program {
    pub fn add_name(&mut self, name: Template) -> usize {
        self.names.push(name);
        self.names.len() - 1
    }

    pub fn add_state(&mut self, state: StateRule) -> usize {
        self.states.push(state);
        self.states.len() - 1
    }

    pub fn into_factory(self) -> Box<dyn ModuleFactory> {
        Box::new(Compiled(Arc::new(self)))
    }
}

struct Compiled(Arc<Program>);

impl ModuleFactory for Compiled {
    fn describe(&self) -> Description {
        let program = &self.0;
        let mut description = Description::new(&program.name, &program.summary);
        let both = [(Containers::Both, &program.fxt)];
        let apart = [(Containers::Fxt, &program.fxt), (Containers::Litl, &program.litl)];
        for &(containers, rules) in if program.containers_agree { &both[..] } else { &apart } {
            let codes: Vec<u64> = rules.keys().copied().collect();
            for run in codes.chunk_by(|code, next| code + 1 == *next) {
                description = description.claim(containers, run[0]..=run[run.len() - 1]);
            }
        }
        description
    }

    fn probe(&self, event: &Event, probe: &mut Probe) {
        let rule = self.0.fxt.get(&event.code).or(self.0.litl.get(&event.code));
        probe.rank = probe.rank.or_else(|| run::rank(rule?, event));
    }

    fn create(&self, timeline: &mut dyn Timeline) -> Box<dyn crate::factory::Handler> {
        Box::new(run::Interpreter::start(self.0.clone(), timeline))
    }
}
