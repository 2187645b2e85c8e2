//! From a symbol to the name that its author wrote.

/// In the names of GCC's outlined bodies. They keep it, since it tells the regions of one function apart.
pub const OUTLINED: &str = "._omp_fn.";
/// Compilers add these to their copies and pieces of a function.
const COPY_MARKS: [&str; 9] =
    [".cold", ".constprop.", ".isra.", ".part.", ".lto_priv.", ".localalias", ".llvm.", ".specialized.", ".__uniq."];

pub fn demangled(symbol: &str) -> String {
    // The demangler would read a C function called `f` as the type `float`.
    let is_mangled = symbol.starts_with("_Z") || symbol.starts_with("_R");
    if is_mangled { addr2line::demangle_auto(symbol.into(), None).into() } else { symbol.into() }
}

/// One name for all copies of a function.
pub fn function(symbol: &str) -> String {
    let symbol = &symbol[..COPY_MARKS.iter().filter_map(|mark| symbol.find(mark)).min().unwrap_or(symbol.len())];
    let (symbol, outlined) = symbol.split_at(symbol.find(OUTLINED).unwrap_or(symbol.len()));
    match symbol.strip_prefix("__").and_then(|rest| rest.split_once("_MOD_")) {
        Some((fortran_module, procedure)) => format!("{fortran_module}::{procedure}{outlined}"),
        None => demangled(symbol) + outlined,
    }
}

/// A symbol has C++'s scopes and a library's public names. Only the debug information has Fortran's own spelling.
pub fn better_of(symbol: &str, declared: &str) -> String {
    let name = function(symbol);
    let is_fortran = name.strip_suffix('_') == Some(declared) || name == "MAIN__";
    if is_fortran { declared.into() } else { name }
}

#[cfg(test)]
mod tests {
    #[test]
    fn copies_of_a_function_get_the_name_that_its_author_wrote() {
        for (symbol, name) in [
            ("f", "f"),
            ("solve.constprop.0.isra.0", "solve"),
            ("solve.cold", "solve"),
            ("solve._omp_fn.2.cold", "solve._omp_fn.2"),
            ("_ZN4Mesh6refineEi.part.0", "Mesh::refine(int)"),
            ("__grid_MOD_relax", "grid::relax"),
            ("__grid_MOD_relax._omp_fn.0", "grid::relax._omp_fn.0"),
            ("_ZN4demo4step17h0123456789abcdefE.llvm.42", "demo::step"),
        ] {
            assert_eq!(super::function(symbol), name);
        }
    }
}
