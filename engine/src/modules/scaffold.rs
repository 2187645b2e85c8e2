//! Writes a folder with a working module, and all that it takes to build it.

use anyhow::{Context, Result, bail};
use std::fs;
use std::path::Path;
use tracemill_model::OptionError;
use tracemill_sdk::sources::{C_HEADER, RUST_SOURCES};

#[derive(Clone, Copy)]
pub enum Language {
    Xml,
    C,
    Rust,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Module,
    Reader,
    Writer,
}

/// The templates are working modules of this name.
const PLACEHOLDER: &str = "starter";

/// Returns the commands that build and use the module.
pub fn scaffold(folder: &Path, language: Language, role: Role) -> Result<String> {
    let name = folder.file_name().and_then(|name| name.to_str()).unwrap_or("");
    if !name.starts_with(|c: char| c.is_ascii_alphabetic())
        || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    {
        bail!(OptionError(format!("{}: a module's name is a letter, then letters, digits, _ or -", folder.display())));
    }
    let own = |path: &str, template: &str| (path.replace(PLACEHOLDER, name), template.replace(PLACEHOLDER, name));
    let copied = |path: &str, content: &str| (path.to_owned(), content.to_owned());
    let place = folder.display();
    let (in_c, in_rust) = match role {
        Role::Module => (include_str!("templates/starter.c"), include_str!("templates/starter.rs")),
        Role::Reader => (include_str!("templates/reader.c"), include_str!("templates/reader.rs")),
        Role::Writer => (include_str!("templates/writer.c"), include_str!("templates/writer.rs")),
    };
    let (mut files, build, module) = match language {
        Language::Xml if role != Role::Module => {
            bail!(OptionError(
                "XML only gives meaning to event codes; for a format, use --lang c or --lang rust".into()
            ))
        }
        Language::Xml => {
            let files = vec![
                own("starter.xml", include_str!("templates/starter.xml")),
                copied("module.xsd", tracemill_modules::xml::SCHEMA),
            ];
            (files, String::new(), format!("{name}.xml"))
        }
        Language::C => {
            let source = own("starter.c", in_c);
            let files = vec![
                source,
                own("Makefile", include_str!("templates/Makefile")),
                copied("tracemill_module.h", C_HEADER),
            ];
            (files, format!("  make -C {place}\n"), format!("lib{name}.so"))
        }
        Language::Rust => {
            let mut files = vec![
                own("Cargo.toml", include_str!("templates/plugin.toml")),
                own("src/lib.rs", in_rust),
                copied(
                    "tracemill-sdk/Cargo.toml",
                    &include_str!("templates/sdk.toml").replace("VERSION", env!("CARGO_PKG_VERSION")),
                ),
            ];
            files.extend(
                RUST_SOURCES.iter().map(|(path, content)| copied(&format!("tracemill-sdk/src/{path}"), content)),
            );
            let library = format!("target/release/lib{}.{}", name.replace('-', "_"), std::env::consts::DLL_EXTENSION);
            (files, format!("  cargo build --release --manifest-path {place}/Cargo.toml\n"), library)
        }
    };
    let module = format!("{place}/{module}");
    let usage = match role {
        Role::Module => format!("convert TRACE -m {module} --stats"),
        Role::Reader => {
            files.push(own("example.log", include_str!("templates/example.log")));
            format!("explain {place}/example.log -m {module}")
        }
        Role::Writer => format!("convert TRACE -m {module} -t {name} -o -"),
    };
    fs::create_dir(folder).with_context(|| format!("cannot make {place}"))?;
    for (path, content) in files {
        let path = folder.join(path);
        let written = fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| fs::write(&path, content));
        written
            .inspect_err(|_| drop(fs::remove_dir_all(folder)))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(format!("Wrote {place}. To use it:\n{build}  tracemill {usage}\n"))
}
