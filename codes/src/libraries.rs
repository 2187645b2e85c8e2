//! Which functions belong to a language's own libraries or to an installed package. The user knows those by their caller.

use crate::sampling::runtime;

const LIBRARIES: &str =
    "libc libm libmvec libstdc++ libc++ libgcc_s libgfortran libpthread ld linux libjvm libjava libjli libnode";
const PACKAGE_FOLDERS: [&str; 2] = ["/site-packages/", "/dist-packages/"];
/// What some of Python's libraries give as the file of code that they hold or generate.
const MADE_UP_FILES: [&str; 4] = ["<frozen ", "<__array_function__", "<attrs generated", "<decorator-gen"];
const JAVA_LIBRARIES: [&str; 4] = ["java.", "javax.", "jdk.", "sun."];
const LIBRARY_FOLDERS: [&str; 4] = ["/usr/include/", "/usr/lib/gcc/", "/include/c++/", "/rustc/"];

/// The name of the installed package of Python's that a file is part of.
pub fn package_of(file: &str) -> Option<&str> {
    let (_, inside) = PACKAGE_FOLDERS.iter().find_map(|folder| file.rsplit_once(folder))?;
    inside.split('/').next()
}

/// `file` is the function's source, and `object` its file of machine code or its [`runtime`].
pub fn is_in_library(name: &str, file: &str, object: &str) -> bool {
    if name == "(generated code)" {
        return false;
    }
    let is_installed =
        |file: &str| package_of(file).is_some() || file.contains("/lib/python3") || file.contains("/lib64/python3");
    match object {
        runtime::PYTHON => {
            // An installer writes such a script for each command of a package.
            let is_launcher = file.rsplit('/').nth(1) == Some("bin") && !file.ends_with(".py");
            is_installed(file)
                || MADE_UP_FILES.iter().any(|start| file.starts_with(start))
                || (is_launcher && name.starts_with("<module>"))
        }
        // The stubs of the JVM and of V8 have no class, and no file.
        runtime::JAVA => !name.contains('.') || JAVA_LIBRARIES.iter().any(|start| name.starts_with(start)),
        runtime::NODE => file.is_empty() || file.starts_with("node:"),
        _ => {
            let file_name = object.rsplit('/').next().unwrap_or_default();
            let stem = file_name.split_once(".so").and_then(|(stem, _)| stem.split('-').next());
            LIBRARIES.split(' ').any(|library| stem == Some(library))
                || file_name == "node"
                || is_installed(object)
                || LIBRARY_FOLDERS.iter().any(|folder| file.contains(folder))
        }
    }
}
