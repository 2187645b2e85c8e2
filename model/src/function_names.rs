//! What functions are called.

/// `Mesh::refine(int, double) const` becomes `Mesh::refine`.
pub fn without_parameters(name: &str) -> String {
    let mut bare = String::new();
    let mut rest = name;
    while let Some(open) = rest.find('(') {
        bare += &rest[..open];
        rest = &rest[open..];
        let Some(length) = bracketed_length(rest) else { break };
        let (list, after) = rest.split_at(length);
        // As in `(anonymous namespace)::step`, `wait (idle)` and `operator()`.
        let is_part_of_name = bare.is_empty() || bare.ends_with([' ', ':', '<']) || bare.ends_with("operator");
        if is_part_of_name {
            bare += list;
            rest = after;
        } else {
            rest = after.strip_prefix(" const").unwrap_or(after);
        }
    }
    bare + rest
}

/// Up to and including the bracket that closes the first.
fn bracketed_length(text: &str) -> Option<usize> {
    let mut depth = 0;
    let close = text.bytes().position(|byte| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        depth == 0
    });
    Some(close? + 1)
}

/// What a user may well call a function: `void mesh::Grid::fill<double>(int)` without its result's type, its outer scopes, its
/// parameters, and its template arguments.
pub fn short_spellings(name: &str) -> Vec<String> {
    let name = without_parameters(name);
    let mut starts = vec![0];
    let mut depth = 0usize;
    for (index, character) in name.char_indices() {
        match character {
            '<' | '(' => depth += 1,
            '>' | ')' => depth = depth.saturating_sub(1),
            ' ' if depth == 0 => starts.push(index + 1),
            ':' if depth == 0 && name[..index].ends_with(':') => starts.push(index + 1),
            _ => {}
        }
    }
    let mut spellings = Vec::new();
    for ending in starts.into_iter().map(|start| &name[start..]) {
        spellings.push(ending.to_owned());
        spellings.extend(ending.split_once('<').filter(|_| ending.ends_with('>')).map(|(bare, _)| bare.to_owned()));
    }
    spellings
}

/// Whether a function is known only by its place in a stripped object, as `libz.so.1+0x4970` is.
pub fn is_address(name: &str) -> bool {
    name.rsplit_once("+0x").is_some_and(|(_, offset)| offset.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_function_is_known_by_the_end_of_its_name() {
        let spellings = super::short_spellings("void mesh::fill<a::B, int>(int)");
        for spelling in ["mesh::fill<a::B, int>", "mesh::fill", "fill<a::B, int>", "fill"] {
            assert!(spellings.iter().any(|own| own == spelling), "{spelling} in {spellings:?}");
        }
        assert!(!spellings.iter().any(|own| own.starts_with(['B', 'i'])), "{spellings:?}");
    }

    #[test]
    fn only_parameter_lists_go() {
        for (name, bare) in [
            ("solve", "solve"),
            ("Mesh::refine(int, void (*)(int)) const", "Mesh::refine"),
            ("(anonymous namespace)::step(double)", "(anonymous namespace)::step"),
            ("run(int)::{lambda(int)#1}::operator()(int) const", "run::{lambda#1}::operator()"),
            ("(blocked)", "(blocked)"),
            ("cut(short", "cut(short"),
        ] {
            assert_eq!(super::without_parameters(name), bare);
        }
    }
}
