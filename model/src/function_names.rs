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

/// Whether a function is known only by its place in a stripped object, as `libz.so.1+0x4970` is.
pub fn is_address(name: &str) -> bool {
    name.rsplit_once("+0x").is_some_and(|(_, offset)| offset.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

#[cfg(test)]
mod tests {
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
