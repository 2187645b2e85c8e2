//! An event's parameters, and the attribute values that name them.

use super::tree::Attribute;
use crate::declarative::rules::{Datum, Mistake, Operand, Piece, Template, Type};

const MOST_PARAMS: usize = 256;

const TYPES: [(&str, Type); 13] = [
    ("i8", Type::Signed(1)),
    ("i16", Type::Signed(2)),
    ("i32", Type::Signed(4)),
    ("i64", Type::Signed(8)),
    ("u8", Type::Unsigned(1)),
    ("u16", Type::Unsigned(2)),
    ("u32", Type::Unsigned(4)),
    ("u64", Type::Unsigned(8)),
    ("long", Type::Signed(0)),
    ("word", Type::Pointer),
    ("f32", Type::Float(4)),
    ("f64", Type::Float(8)),
    ("string", Type::Text),
];

/// Decimal, or hexadecimal after `0x`.
pub fn whole_number(text: &str) -> Option<i128> {
    let text = text.trim().to_ascii_lowercase();
    let number =
        text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| i128::from_str_radix(digits, 16)).ok()?;
    (i64::MIN.into()..=u64::MAX.into()).contains(&number).then_some(number)
}

pub fn words<'a>(attribute: &'a Attribute) -> impl Iterator<Item = &'a str> {
    attribute.value.split(|c: char| c.is_whitespace() || c == ',').filter(|word| !word.is_empty())
}

#[derive(Default)]
pub struct Params(pub Vec<(String, Type)>);

impl Params {
    /// From `name:type name:type`.
    pub fn parse(attribute: &Attribute) -> Result<Self, Mistake> {
        let mut params = Self::default();
        for word in words(attribute) {
            let is_name =
                |name: &str| name.starts_with(|c: char| c.is_alphabetic() || c == '_') && !name.contains(['{', '}']);
            let (name, kind) = (word.split_once(':').filter(|parts| is_name(parts.0)))
                .ok_or_else(|| attribute.mistake(format_args!("write \"{word}\" as name:type")))?;
            let Some(&(_, kind)) = TYPES.iter().find(|known| known.0.eq_ignore_ascii_case(kind)) else {
                return Err(attribute.mistake(format_args!(
                    "\"{kind}\" is not one of the types {}",
                    TYPES.map(|known| known.0).join(", ")
                )));
            };
            if params.0.len() == MOST_PARAMS {
                return Err(attribute.mistake(format_args!("an event passes the limit of {MOST_PARAMS} parameters")));
            } else if name != "_" && params.position(name).is_some() {
                return Err(attribute.mistake(format_args!("{name} is declared twice")));
            }
            params.0.push((name.into(), kind));
        }
        Ok(params)
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|param| param.0 == name)
    }

    pub fn find(&self, name: &str, place: &Attribute) -> Result<usize, Mistake> {
        self.position(name).ok_or_else(|| place.mistake(format_args!("the event has no parameter \"{name}\"")))
    }

    pub fn is_text(&self, index: usize) -> bool {
        self.0[index].1 == Type::Text
    }

    /// A parameter, or a number.
    pub fn operand(&self, text: &str, place: &Attribute) -> Result<Operand, Mistake> {
        let real = || text.trim().parse().ok().filter(|real: &f64| real.is_finite()).map(Datum::Real);
        match whole_number(text).map(Datum::Whole).or_else(real) {
            Some(number) => Ok(Operand::Constant(number)),
            None => self.find(text.trim(), place).map(Operand::Param),
        }
    }

    pub fn number(&self, attribute: &Attribute) -> Result<Operand, Mistake> {
        self.number_in(&attribute.value, attribute)
    }

    pub fn number_in(&self, text: &str, attribute: &Attribute) -> Result<Operand, Mistake> {
        match self.operand(text, attribute)? {
            Operand::Param(index) if self.is_text(index) => {
                Err(attribute.mistake("a number is needed, and that is a string"))
            }
            operand => Ok(operand),
        }
    }

    /// Text with `{name}` and `{name:x}` in it. A doubled brace stands for itself.
    pub fn template(&self, text: &str, place: &Attribute) -> Result<Template, Mistake> {
        let mut pieces = Vec::new();
        let mut plain = String::new();
        let mut rest = text;
        while let Some(start) = rest.find(['{', '}']) {
            let (brace, after) = rest[start..].split_at(1);
            plain.push_str(&rest[..start]);
            if let Some(after) = after.strip_prefix(brace) {
                plain.push_str(brace);
                rest = after;
                continue;
            }
            let (inside, after) = (after.split_once('}').filter(|_| brace == "{"))
                .ok_or_else(|| place.mistake("a brace has no partner; double it to mean the character"))?;
            pieces.push(Piece::Text(std::mem::take(&mut plain)));
            pieces.push(match inside.strip_suffix(":x") {
                Some(name) => Piece::Hex(self.find(name, place)?),
                None => Piece::Param(self.find(inside, place)?),
            });
            rest = after;
        }
        pieces.push(Piece::Text(plain + rest));
        Ok(Template(pieces))
    }
}
