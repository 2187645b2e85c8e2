//! Finds and loads the modules that the user asked for, and no others.

use super::{Entry, Loaded, native};
use crate::observer::Observer;
use anyhow::{Context, Result, anyhow, ensure};
use std::collections::HashSet;
use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use tracemill_formats::shared::text::decoding;
use tracemill_model::Note;
use tracemill_modules::{MOST_SOURCE_BYTES, tpl, xml};

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// The modules of `-m`, then those in the folders of the environment. A file is loaded once.
pub fn load_all(named: &[PathBuf], observer: &dyn Observer) -> Result<Loaded> {
    let mut paths = named.to_vec();
    paths.extend(listed_in("TRACEMILL_MODULE_PATH", &["xml", "tpl", env::consts::DLL_EXTENSION], observer));
    paths.extend(listed_in("EZTRACE_LIBRARY_PATH", &["tpl"], observer));
    let mut seen = HashSet::new();
    paths.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    let mut all = Loaded::default();
    for path in paths {
        let Loaded { modules, readers, writers } = load(&path)?;
        all.modules.extend(modules);
        all.readers.extend(readers);
        all.writers.extend(writers);
    }
    Ok(all)
}

fn listed_in(variable: &str, extensions: &[&str], observer: &dyn Observer) -> Vec<PathBuf> {
    let mut found = Vec::new();
    // An empty entry means the current folder to a shell. Here it means nothing.
    for folder in
        env::split_paths(&env::var_os(variable).unwrap_or_default()).filter(|folder| !folder.as_os_str().is_empty())
    {
        let start = found.len();
        match folder.read_dir() {
            Ok(entries) => found.extend(
                entries.flatten().map(|entry| entry.path()).filter(|path| extensions.contains(&&*extension(path))),
            ),
            Err(error) => observer.note(Note::Warning(format!("{variable}: {}: {error}", folder.display()))),
        }
        found[start..].sort();
    }
    found
}

pub fn load(path: &Path) -> Result<Loaded> {
    let name = path.display().to_string();
    let extension = extension(path);
    let is_text = matches!(&*extension, "xml" | "tpl");
    let read = || {
        ensure!(path.metadata()?.is_file(), "a module must be a file");
        let mut content = Vec::new();
        let mut file = File::open(path)?;
        if is_text {
            decoding(file).take(MOST_SOURCE_BYTES as u64 + 1).read_to_end(&mut content)?;
        } else {
            file.read_to_end(&mut content)?;
        }
        Ok(content)
    };
    let content = read().with_context(|| name.clone())?;
    let factory = match &*extension {
        "xml" => xml::compile(&content).map_err(|mistake| anyhow!("{name}:{mistake}"))?,
        "tpl" => tpl::compile(&content).map_err(|mistake| anyhow!("{name}:{mistake}"))?,
        _ => return native::load(path, &content).context(name),
    };
    let entry = Entry::new(factory, name);
    let eztrace_name = (extension == "tpl").then(|| entry.description.name.clone());
    Ok(Loaded { modules: vec![Entry { eztrace_name, ..entry }], ..Loaded::default() })
}
