//! Compiles the elements that report facts, and those that declare ranks and communicators for them.

use super::Compiler;
use super::params::{Params, words};
use super::tree::{Attribute, Element};
use crate::declarative::rules::facts::{ENVELOPE_FIELDS, FactForm, Given, Takes, WORLD};
use crate::declarative::rules::*;
use std::collections::HashSet;
use tracemill_sdk::{LockKind, Operation, Purpose};

/// Tells, once the whole module is read, whether each communicator in use can exist.
#[derive(Default)]
pub struct Communicators {
    declared: HashSet<String>,
    /// One is named after a parameter, and so may have any name.
    has_any_name: bool,
    first_uses: Vec<(String, Mistake)>,
    used: HashSet<String>,
}

impl Communicators {
    fn add_use(&mut self, name: &str, element: &Element) {
        if self.used.insert(name.into()) {
            let remedy = if name == WORLD { "<rank>" } else { "<communicator>" };
            let cause = format!("<{}> needs the communicator \"{name}\", which no {remedy} declares", element.name);
            self.first_uses.push((name.into(), element.mistake(cause)));
        }
    }

    pub fn check(self) -> Result<(), Mistake> {
        let missing = self.first_uses.into_iter().find(|(name, _)| !self.has_any_name && !self.declared.contains(name));
        missing.map_or(Ok(()), |(_, mistake)| Err(mistake))
    }
}

/// Two kinds share a name in tables.
fn lock_kinds() -> Vec<(&'static str, Given)> {
    let name = |kind: LockKind| if kind == LockKind::Reading { "reading" } else { kind.name() };
    LockKind::ALL.iter().map(|&kind| (name(kind), Given::LockKind(kind))).collect()
}

fn operations() -> Vec<(&'static str, Given)> {
    Operation::ALL.iter().map(|&operation| (operation.name(), Given::Operation(operation))).collect()
}

fn purposes() -> Vec<(&'static str, Given)> {
    Purpose::ALL.iter().map(|&purpose| (purpose.name(), Given::Purpose(purpose))).collect()
}

fn flag(attribute: &Attribute, params: &Params) -> Result<FieldRule, Mistake> {
    let word = attribute.choice(&[("true", Given::Number(1)), ("false", Given::Number(0))]);
    word.map(FieldRule::Constant).or_else(|_| {
        let number = params.number(attribute).map(FieldRule::Number);
        number.map_err(|_| attribute.mistake("write true, false, or a parameter that is a number"))
    })
}

impl Compiler<'_> {
    pub(super) fn fact(
        &mut self,
        form: &'static FactForm,
        element: &Element,
        params: &Params,
    ) -> Result<Action, Mistake> {
        let names: Vec<&str> = form.fields.iter().map(|field| field.name).collect();
        element.leaf(&names)?;
        let mut fields = Vec::new();
        for field in form.fields.iter().filter(|field| field.is_required || element.get(field.name).is_some()) {
            fields.push((field.name, self.field(field.takes, element.require(field.name)?, params)?));
        }
        if names.contains(&"end") && element.get("end").is_some() == element.get("duration").is_some() {
            return Err(element.mistake(format!("<{}> needs either end or duration", form.element)));
        }
        if element.get("instance").is_some() != element.get("members").is_some() {
            return Err(element.mistake(format!("<{}> needs both instance and members, or neither", form.element)));
        }
        let is_bare_receive = matches!(form.element, "post" | "complete")
            && ENVELOPE_FIELDS.iter().all(|name| element.get(name).is_none());
        if names.contains(&"communicator") && !is_bare_receive {
            let name = element.get("communicator").map_or(WORLD, |name| &name.value);
            if !name.contains('{') {
                self.communicators.add_use(name, element);
            }
        }
        Ok(Action::Fact { form, fields })
    }

    fn field(&mut self, takes: Takes, attribute: &Attribute, params: &Params) -> Result<FieldRule, Mistake> {
        let template = || params.template(&attribute.value, attribute);
        Ok(match takes {
            Takes::Id => FieldRule::Number(params.operand(&attribute.value, attribute)?),
            Takes::Number => FieldRule::Number(params.number(attribute)?),
            Takes::Flag => flag(attribute, params)?,
            Takes::LockKind => FieldRule::Constant(attribute.choice(&lock_kinds())?),
            Takes::Operation => FieldRule::Constant(attribute.choice(&operations())?),
            Takes::Purpose => FieldRule::Constant(attribute.choice(&purposes())?),
            Takes::State => FieldRule::State(self.state(attribute, params)?),
            Takes::Name => FieldRule::Name(self.program.add_name(template()?)),
            Takes::Stack => FieldRule::Stack(template()?),
            Takes::Communicator => FieldRule::Communicator(template()?),
            Takes::Device => FieldRule::Device(template()?),
            Takes::Queue => FieldRule::Queue(template()?),
            Takes::Thread => FieldRule::Thread(params.number(attribute)?),
        })
    }

    /// The rank itself is read before any pass, so this only declares the world.
    pub(super) fn rank(&mut self, element: &Element, params: &Params) -> Result<Action, Mistake> {
        element.leaf(&["rank", "size"])?;
        self.communicators.declared.insert(WORLD.into());
        let members = Members::First(params.number(element.require("size")?)?);
        Ok(Action::Communicator { name: Template::plain(WORLD), members })
    }

    pub(super) fn communicator(&mut self, element: &Element, params: &Params) -> Result<Action, Mistake> {
        element.leaf(&["name", "ranks", "size"])?;
        let name = element.require("name")?;
        self.communicators.has_any_name |= name.value.contains('{');
        self.communicators.declared.insert(name.value.clone());
        let members = match (element.get("ranks"), element.get("size")) {
            (Some(_), None) => {
                let ranks = element.require("ranks")?;
                Members::Listed(words(ranks).map(|rank| params.number_in(rank, ranks)).collect::<Result<_, _>>()?)
            }
            (None, Some(size)) => Members::First(params.number(size)?),
            _ => return Err(element.mistake("<communicator> needs either ranks or size")),
        };
        Ok(Action::Communicator { name: params.template(&name.value, name)?, members })
    }
}
