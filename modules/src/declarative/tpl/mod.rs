//! Compiles one of EZTrace's `.tpl` files. Its actions take event numbers from 1, in the order of
//! the file, so the file alone decodes a trace.

mod prototype;

use crate::declarative::rules::*;
use crate::factory::ModuleFactory;
use prototype::Prototype;
use std::collections::HashMap;
use std::sync::Arc;
use tracemill_sdk::Class;

const DEFAULT_ID: u64 = 0x99;
/// EZTrace 1.x sets it in the id of every user's module.
const LITL_USER_BIT: u64 = 0x80;
const RECORDED_IN_FXT: usize = 4;
const MOST_PARAMS: usize = 127;

pub fn compile(bytes: &[u8]) -> Result<Box<dyn ModuleFactory>, Mistake> {
    let source = Source::new(bytes)?;
    let program = Program { summary: "An EZTrace template".into(), ..Program::default() };
    let mut compiler =
        Compiler { source: &source, rest: &source.0, program, rules: Vec::new(), counters: HashMap::new() };
    let id = compiler.module()?;
    let Compiler { mut program, rules, .. } = compiler;
    for (number, [fxt, litl]) in (1..).zip(rules) {
        program.fxt.insert(id << 16 | number, Arc::new(fxt));
        program.litl.insert((id | LITL_USER_BIT) << 16 | number, Arc::new(litl));
    }
    Ok(program.into_factory())
}

struct Compiler<'a> {
    source: &'a Source,
    rest: &'a str,
    program: Program,
    /// For each event number, in FxT and in LiTL.
    rules: Vec<[Rule; 2]>,
    counters: HashMap<&'a str, usize>,
}

/// What follows a keyword that starts the line.
fn after<'a>(line: &'a str, keyword: &str) -> Option<&'a str> {
    line.strip_prefix(keyword)
        .filter(|rest| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_'))
        .map(str::trim)
}

/// The text between quotes, and what follows it.
fn quoted(text: &str) -> Option<(&str, &str)> {
    text.trim_start().strip_prefix('"')?.rsplit_once('"')
}

impl<'a> Compiler<'a> {
    fn mistake(&self, place: &str, cause: impl ToString) -> Mistake {
        self.source.mistake(self.source.offset_of(place), cause)
    }

    /// The next line that is neither blank nor a comment.
    fn line(&mut self) -> Option<&'a str> {
        loop {
            let text = self.rest.trim_start();
            let (line, rest) = text.split_at(text.find('\n').unwrap_or(text.len()));
            self.rest = rest;
            if !line.starts_with('#') {
                return Some(line.trim_end()).filter(|line| !line.is_empty());
            }
        }
    }

    fn line_before(&mut self, end: &str, opening: &str) -> Result<Option<&'a str>, Mistake> {
        let line = self.line().ok_or_else(|| self.mistake(opening, format!("this has no {end}")))?;
        Ok(Some(line).filter(|line| after(line, end).is_none()))
    }

    /// Returns the module's id.
    fn module(&mut self) -> Result<u64, Mistake> {
        let opening = self.line().unwrap_or(self.rest);
        after(opening, "BEGIN_MODULE").ok_or_else(|| self.mistake(opening, "the file must start with BEGIN_MODULE"))?;
        let mut id = DEFAULT_ID;
        while let Some(line) = self.line_before("END_MODULE", opening)? {
            if let Some(name) = after(line, "NAME") {
                self.program.name = name.split_whitespace().next().unwrap_or("").into();
            } else if let Some(text) = after(line, "DESC") {
                self.program.summary =
                    quoted(text).ok_or_else(|| self.mistake(text, "DESC needs its text in double quotes"))?.0.into();
            } else if let Some(number) = after(line, "ID") {
                let digits = number.split_whitespace().next().unwrap_or("").trim_start_matches("0x");
                id = u8::from_str_radix(digits, 16)
                    .map_err(|_| self.mistake(number, "ID must be hexadecimal, up to ff"))?
                    .into();
            } else if after(line, "BEGIN_INCLUDE").is_some() {
                while self.line_before("END_INCLUDE", line)?.is_some() {}
            } else if after(line, "LANGUAGE").or(after(line, "TYPE")).is_none() {
                self.function(line)?;
            }
        }
        match () {
            () if self.program.name.is_empty() => Err(self.mistake(opening, "the module has no NAME")),
            () if self.rules.is_empty() => Err(self.mistake(opening, "the module records nothing")),
            () => Ok(id),
        }
    }

    fn function(&mut self, line: &'a str) -> Result<(), Mistake> {
        let not_one = |compiler: &Self| compiler.mistake(line, "this is neither a keyword nor a C prototype");
        let (text, rest) = self.source.0[self.source.offset_of(line)..].split_once(')').ok_or_else(|| not_one(self))?;
        // A misspelt keyword or a missing bracket would otherwise swallow the lines after it.
        let is_keyword =
            |line: &str| ["BEGIN", "END", "END_MODULE"].iter().any(|keyword| after(line.trim(), keyword).is_some());
        let first_word = line.split_whitespace().next().unwrap_or("");
        let stray_line = !line.contains('(') && line != first_word && !first_word.contains(char::is_lowercase);
        let function =
            prototype::parse(text).filter(|_| !stray_line && !text.lines().any(is_keyword) && !text.contains('"'));
        let function = function.filter(|function| function.params.len() <= MOST_PARAMS).ok_or_else(|| not_one(self))?;
        self.rest = rest.find('\n').map_or(&rest[rest.len()..], |end| &rest[end..]);
        let before_body = self.rest;
        let Some(opening) = self.line().filter(|line| after(line, "BEGIN").is_some()) else {
            self.rest = before_body;
            return self.state(&format!("Doing function {}", function.name), true, &function, line);
        };
        let mut called = false;
        while let Some(line) = self.line_before("END", opening)? {
            let calls = after(line, "CALL_FUNC").is_some();
            if calls && std::mem::replace(&mut called, true) {
                return Err(self.mistake(line, "the function is called twice"));
            } else if !calls {
                self.action(line, &function)?;
            }
        }
        Ok(())
    }

    fn action(&mut self, line: &'a str, function: &Prototype) -> Result<(), Mistake> {
        let (keyword, list) =
            line.split_at(line.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(line.len()));
        let inside = list.trim_start().strip_prefix('(').and_then(|list| Some(list.rsplit_once(')')?.0));
        let text = || {
            inside
                .and_then(quoted)
                .ok_or_else(|| self.mistake(list, format!("{keyword} needs a text in brackets and double quotes")))
        };
        let action = match keyword {
            "POP_STATE" => Action::Pop { state: None },
            "PUSH_STATE" | "RECORD_STATE" => return self.state(text()?.0, keyword == "RECORD_STATE", function, line),
            "EVENT" => {
                let name = Template::plain(text()?.0);
                let args = function
                    .params
                    .iter()
                    .enumerate()
                    .map(|(index, param)| (self.program.add_name(Template::plain(param.0)), index));
                Action::Instant { args: args.collect(), name: self.program.add_name(name) }
            }
            "SET_VAR" | "ADD_VAR" | "SUB_VAR" => {
                let (name, rest) = text()?;
                let number = rest.trim_start().strip_prefix(',').unwrap_or(rest).trim();
                let value = c_number(number)
                    .ok_or_else(|| self.mistake(number, format!("{keyword} needs a number after the name")))?;
                let counter = *self.counters.entry(name).or_insert_with(|| {
                    self.program.counters.push(CounterRule {
                        name: name.into(),
                        unit: String::new(),
                        per_process: true,
                    });
                    self.program.counters.len() - 1
                });
                let value = Operand::Constant(Datum::Real(value));
                match keyword {
                    "SET_VAR" => Action::Set { counter, value },
                    _ => Action::Add { counter, value, sign: if keyword == "ADD_VAR" { 1.0 } else { -1.0 } },
                }
            }
            _ => {
                let known = "PUSH_STATE, POP_STATE, RECORD_STATE, EVENT, SET_VAR, ADD_VAR, SUB_VAR, CALL_FUNC or END";
                return Err(self.mistake(line, format!("expected {known}")));
            }
        };
        self.record(action, function, line)
    }

    fn state(&mut self, name: &str, around_call: bool, function: &Prototype, line: &str) -> Result<(), Mistake> {
        let state = self.program.add_state(StateRule { name: Template::plain(name), class: Class::Work, color: None });
        self.record(Action::Push { state, args: Vec::new() }, function, line)?;
        if around_call { self.record(Action::Pop { state: None }, function, line) } else { Ok(()) }
    }

    /// Gives an action the next event number.
    fn record(&mut self, action: Action, function: &Prototype, line: &str) -> Result<(), Mistake> {
        if self.rules.len() == 0xffff || self.program.names.len() > 1 << 18 {
            return Err(self.mistake(line, "the module passes the limit of 65,535 events, or of 262,144 arguments"));
        }
        let types = function.params.iter().map(|param| param.1);
        let words: Vec<_> = types.clone().take(RECORDED_IN_FXT).map(|kind| kind.unwrap_or(Type::Pointer)).collect();
        let packed: Vec<_> = types.map_while(|kind| kind).collect();
        let rule = |params: Vec<Type>| Rule {
            required: params.len().min(RECORDED_IN_FXT),
            params,
            actions: vec![action.clone()],
            rank: None,
        };
        self.rules.push([rule(words), rule(packed)]);
        Ok(())
    }
}

fn c_number(text: &str) -> Option<f64> {
    let text = text.trim_matches(['(', ')']).to_ascii_lowercase();
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits.trim_end_matches(['u', 'l']), 16).ok().map(|number| number as f64),
        None => text.trim_end_matches(['u', 'l', 'f']).parse().ok().filter(|number: &f64| number.is_finite()),
    }
}
