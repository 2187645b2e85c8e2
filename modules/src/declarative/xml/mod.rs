//! Compiles an XML module. `docs/xml.md` describes the language.

mod facts;
mod params;
mod tree;

use crate::declarative::rules::facts::FORMS;
use crate::declarative::rules::*;
use crate::factory::ModuleFactory;
use params::{Params, whole_number, words};
use std::collections::HashMap;
use std::sync::Arc;
use tracemill_sdk::{Class, Color, Container, Containers};
use tree::{Attribute, Element};

pub const SCHEMA: &str = include_str!("module.xsd");

const SCOPES: [(&str, bool); 2] = [("thread", false), ("process", true)];

/// What each comparison accepts: less, equal, greater.
const TESTS: [(&str, [bool; 3]); 6] = [
    ("equals", [false, true, false]),
    ("not-equals", [true, false, true]),
    ("less-than", [true, false, false]),
    ("at-most", [true, true, false]),
    ("greater-than", [false, false, true]),
    ("at-least", [false, true, true]),
];

pub fn compile(bytes: &[u8]) -> Result<Box<dyn ModuleFactory>, Mistake> {
    let source = Source::new(bytes)?;
    let module = tree::parse(&source)?;
    if module.name != "module" {
        return Err(module.mistake(format!("the outermost element must be <module>, not <{}>", module.name)));
    }
    let format = module.require("format")?;
    if format.value.trim() != "1" {
        return Err(format.mistake(format_args!("this tracemill reads format 1, not {}", format.value)));
    }
    module.allow(&["name", "format", "description", "container"])?;
    let choices = [("both", Containers::Both), ("fxt", Containers::Fxt), ("litl", Containers::Litl)];
    let containers = module.get("container").map_or(Ok(Containers::Both), |container| container.choice(&choices))?;
    let mut compiler = Compiler::default();
    compiler.program.name = module.require("name")?.value.clone();
    compiler.program.summary = module.get("description").map_or("An XML module", |text| &text.value).into();
    compiler.program.containers_agree = containers == Containers::Both;
    module.children.iter().filter(|child| child.name != "event").try_for_each(|child| compiler.declare(child))?;
    module
        .children
        .iter()
        .filter(|child| child.name == "event")
        .try_for_each(|child| compiler.event(child, containers))?;
    if compiler.program.fxt.is_empty() && compiler.program.litl.is_empty() {
        return Err(module.mistake("the module has no <event>"));
    }
    compiler.communicators.check()?;
    Ok(compiler.program.into_factory())
}

#[derive(Default)]
struct Compiler<'a> {
    program: Program,
    /// By id. A state is compiled where it is used, since its name may hold parameters.
    states: HashMap<&'a str, &'a Element<'a>>,
    counters: HashMap<&'a str, usize>,
    communicators: facts::Communicators,
    /// Bounds what reusing a long name can cost.
    name_bytes: usize,
}

fn class_and_color(element: &Element) -> Result<(Class, Option<Color>), Mistake> {
    let classes = [Class::Work, Class::Runtime, Class::Wait].map(|class| (class.name(), class));
    let class = element.get("class").map_or(Ok(Class::Work), |class| class.choice(&classes))?;
    let color = element.get("color").map(|color| {
        let digits =
            color.value.trim().strip_prefix('#').filter(|digits| digits.len() == 6 && !digits.starts_with('+'));
        digits
            .and_then(|digits| u32::from_str_radix(digits, 16).ok())
            .map(Color)
            .ok_or_else(|| color.mistake("write it as #rrggbb"))
    });
    Ok((class, color.transpose()?))
}

impl<'a> Compiler<'a> {
    fn declare(&mut self, element: &'a Element<'a>) -> Result<(), Mistake> {
        let is_new = match &*element.name {
            "state" => {
                element.leaf(&["id", "name", "class", "color"])?;
                class_and_color(element)?;
                self.states.insert(&element.require("id")?.value, element).is_none()
            }
            "counter" => {
                element.leaf(&["id", "name", "unit", "scope"])?;
                let id = element.require("id")?;
                self.program.counters.push(CounterRule {
                    name: element.get("name").unwrap_or(id).value.clone(),
                    unit: element.get("unit").map_or("", |unit| &unit.value).into(),
                    per_process: element.get("scope").map_or(Ok(false), |scope| scope.choice(&SCOPES))?,
                });
                self.counters.insert(&id.value, self.program.counters.len() - 1).is_none()
            }
            other => {
                return Err(element
                    .mistake(format!("<{other}> cannot be inside <module>, only <state>, <counter> and <event>")));
            }
        };
        let id = element.require("id")?;
        if is_new {
            Ok(())
        } else {
            Err(id.mistake(format_args!("{} \"{}\" is declared twice", element.name, id.value)))
        }
    }

    fn event(&mut self, element: &Element, containers: Containers) -> Result<(), Mistake> {
        element.allow(&["code", "params"])?;
        let attribute = element.require("code")?;
        let code =
            whole_number(&attribute.value).and_then(|code| u64::try_from(code).ok()).filter(|&code| code < 1 << 56);
        let code = code.ok_or_else(|| {
            attribute.mistake(format_args!("\"{}\" is not a code, such as 257 or 0x101", attribute.value))
        })?;
        let params = element.get("params").map_or(Ok(Params::default()), Params::parse)?;
        let actions = self.actions(&element.children, &params)?;
        let rank = element.children.iter().find(|child| child.name == "rank");
        let rule = Arc::new(Rule {
            params: params.0.iter().map(|param| param.1).collect(),
            required: params.0.len(),
            actions,
            rank: rank.map(|rank| params.number(rank.require("rank")?)).transpose()?,
        });
        for (container, rules) in [(Container::Fxt, &mut self.program.fxt), (Container::Litl, &mut self.program.litl)] {
            if containers.contains(container) && rules.insert(code, rule.clone()).is_some() {
                return Err(attribute.mistake(format_args!("{code:#x} already has an <event>")));
            }
        }
        Ok(())
    }

    fn actions(&mut self, elements: &[Element], params: &Params) -> Result<Vec<Action>, Mistake> {
        let mut actions = Vec::new();
        for (index, element) in elements.iter().enumerate() {
            match actions.last_mut() {
                Some(Action::If { otherwise, .. }) if element.name == "else" && elements[index - 1].name == "if" => {
                    element.allow(&[])?;
                    *otherwise = self.branch(element, params)?;
                }
                _ => actions.push(self.action(element, params)?),
            }
        }
        Ok(actions)
    }

    fn branch(&mut self, element: &Element, params: &Params) -> Result<Vec<Action>, Mistake> {
        match element.children.iter().find(|child| child.name == "rank") {
            Some(rank) => Err(rank.mistake("<rank> must be directly inside its <event>")),
            None => self.actions(&element.children, params),
        }
    }

    fn action(&mut self, element: &Element, params: &Params) -> Result<Action, Mistake> {
        Ok(match &*element.name {
            "push" => {
                element.leaf(&["state", "args"])?;
                Action::Push {
                    state: self.state(element.require("state")?, params)?,
                    args: self.args(element, params)?,
                }
            }
            "replace" => {
                element.leaf(&["state"])?;
                Action::Replace { state: self.state(element.require("state")?, params)? }
            }
            "pop" => {
                element.leaf(&["state"])?;
                Action::Pop { state: element.get("state").map(|state| self.state(state, params)).transpose()? }
            }
            "instant" => {
                element.leaf(&["name", "args"])?;
                Action::Instant { name: self.name(element, params)?, args: self.args(element, params)? }
            }
            name @ ("set" | "add" | "subtract") => {
                element.leaf(&["counter", "value"])?;
                let id = element.require("counter")?;
                let value = params.number(element.require("value")?)?;
                let counter = *self
                    .counters
                    .get(&*id.value)
                    .ok_or_else(|| id.mistake(format_args!("no <counter> has the id \"{}\"", id.value)))?;
                match name {
                    "set" => Action::Set { counter, value },
                    _ => Action::Add { counter, value, sign: if name == "add" { 1.0 } else { -1.0 } },
                }
            }
            name @ ("arrow-begin" | "arrow-end") => {
                element.leaf(&["name", "key", "scope"])?;
                let key = element.require("key")?;
                Action::Arrow {
                    begins: name == "arrow-begin",
                    name: self.name(element, params)?,
                    key: words(key).map(|word| params.operand(word, key)).collect::<Result<_, _>>()?,
                    per_process: element
                        .get("scope")
                        .map_or(Ok(true), |scope| scope.choice(&[("process", true), ("run", false)]))?,
                }
            }
            "label" => {
                element.leaf(&["name"])?;
                let name = element.require("name")?;
                Action::Label(params.template(&name.value, name)?)
            }
            "if" => self.condition(element, params)?,
            "else" => return Err(element.mistake("<else> must come straight after an <if>")),
            "rank" => self.rank(element, params)?,
            "communicator" => self.communicator(element, params)?,
            other => match FORMS.iter().find(|form| form.element == other) {
                Some(form) => self.fact(form, element, params)?,
                None => {
                    let actions = "push, pop, replace, instant, set, add, subtract, arrow-begin, arrow-end, label, rank, communicator, if and else";
                    let facts = Vec::from_iter(FORMS.iter().map(|form| form.element)).join(", ");
                    return Err(element
                        .mistake(format!("<{other}> is not an action; there are {actions}, and the facts {facts}")));
                }
            },
        })
    }

    fn condition(&mut self, element: &Element, params: &Params) -> Result<Action, Mistake> {
        let names = TESTS.map(|test| test.0);
        element.allow(&[&["param"], &names[..]].concat())?;
        let param = element.require("param").and_then(|param| params.find(param.value.trim(), param))?;
        let tests = TESTS.iter().filter_map(|&(name, accepted)| Some((accepted, element.get(name)?)));
        let tests = tests.map(|(accepted, attribute)| match params.is_text(param) {
            true => Ok((accepted, Operand::Constant(Datum::Text(attribute.value.clone())))),
            false => Ok((accepted, params.number(attribute)?)),
        });
        let tests: Vec<_> = tests.collect::<Result<_, _>>()?;
        if tests.is_empty() {
            return Err(element.mistake(format!("<if> needs one of {}", names.join(", "))));
        }
        Ok(Action::If { param, tests, then: self.branch(element, params)?, otherwise: Vec::new() })
    }

    fn state(&mut self, id: &Attribute, params: &Params) -> Result<usize, Mistake> {
        let element = self
            .states
            .get(&*id.value)
            .ok_or_else(|| id.mistake(format_args!("no <state> has the id \"{}\"", id.value)))?;
        let (class, color) = class_and_color(element)?;
        let name = &element.get("name").unwrap_or(id).value;
        self.name_bytes += name.len();
        if self.name_bytes > 4 * MOST_SOURCE_BYTES {
            return Err(id.mistake("the names of the states in use pass the limit of 16 MiB"));
        }
        Ok(self.program.add_state(StateRule { name: params.template(name, id)?, class, color }))
    }

    fn name(&mut self, element: &Element, params: &Params) -> Result<usize, Mistake> {
        let name = element.require("name")?;
        Ok(self.program.add_name(params.template(&name.value, name)?))
    }

    fn args(&mut self, element: &Element, params: &Params) -> Result<Vec<Argument>, Mistake> {
        let Some(args) = element.get("args") else { return Ok(Vec::new()) };
        words(args).map(|name| Ok((self.program.add_name(Template::plain(name)), params.find(name, args)?))).collect()
    }
}
