//! The name and the parameters of a C prototype.

use crate::declarative::rules::Type;

pub struct Prototype<'a> {
    pub name: &'a str,
    /// The type is `None` where only a C compiler could tell its size.
    pub params: Vec<(&'a str, Option<Type>)>,
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// `text` runs up to the closing bracket, and without it.
pub fn parse(text: &str) -> Option<Prototype<'_>> {
    let (head, list) = text.split_once('(')?;
    let declarations =
        list.split(',').map(str::trim).filter(|declaration| !matches!(*declaration, "" | "void" | "..."));
    let params = declarations.map(|declaration| {
        let name = words(declaration.split('[').next().unwrap_or("")).next_back().unwrap_or("");
        (name, type_of(declaration))
    });
    Some(Prototype { name: words(head).next_back()?, params: params.collect() })
}

fn type_of(declaration: &str) -> Option<Type> {
    if declaration.contains(['*', '[']) {
        return Some(Type::Pointer);
    }
    let count = |wanted: &str| words(declaration).filter(|word| *word == wanted).count();
    let integer = |size| Some(if count("unsigned") > 0 { Type::Unsigned(size) } else { Type::Signed(size) });
    match words(declaration).find(|word| !matches!(*word, "const" | "volatile" | "register" | "signed" | "unsigned")) {
        _ if count("double") > 0 => (count("long") == 0).then_some(Type::Float(8)),
        _ if count("long") > 0 => integer(if count("long") > 1 { 8 } else { 0 }),
        _ if count("short") > 0 => integer(2),
        Some("float") => Some(Type::Float(4)),
        Some("char") => integer(1),
        Some("int" | "enum" | "pid_t") => integer(4),
        Some("bool" | "_Bool") => Some(Type::Unsigned(1)),
        Some("size_t" | "uintptr_t" | "pthread_t") => Some(Type::Unsigned(0)),
        Some("ssize_t" | "intptr_t" | "ptrdiff_t" | "off_t") => Some(Type::Signed(0)),
        _ if count("unsigned") + count("signed") > 0 => integer(4),
        other => {
            let (sign, bits) = other?.strip_suffix("_t")?.split_once("int")?;
            let size = ["8", "16", "32", "64"].iter().position(|known| *known == bits).map(|power| 1 << power)?;
            [("", Type::Signed(size)), ("u", Type::Unsigned(size))]
                .into_iter()
                .find(|kind| kind.0 == sign)
                .map(|kind| kind.1)
        }
    }
}
