//! Rules that change the class of a state.

use std::str::FromStr;
use tracemill_model::StateInfo;
use tracemill_model::function_names::without_parameters;
use tracemill_sdk::{Class, StateSpec};
use wildmatch::WildMatch;

/// `CLASS:name|file|object=GLOB`.
#[derive(Clone, Debug)]
pub struct ClassRule {
    class: Class,
    field: Field,
    pattern: WildMatch,
}

#[derive(Clone, Copy, Debug)]
enum Field {
    Name,
    File,
    Object,
}

impl FromStr for ClassRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let form = "write it as CLASS:name=GLOB, CLASS:file=GLOB or CLASS:object=GLOB";
        let (class, test) = text.split_once(':').ok_or(form)?;
        let (field, pattern) = test.split_once('=').ok_or(form)?;
        let class = Class::from_name(class).ok_or("the class must be work, runtime or wait")?;
        let field = match field.to_ascii_lowercase().as_str() {
            "name" => Field::Name,
            "file" => Field::File,
            "object" => Field::Object,
            _ => return Err(form.into()),
        };
        Ok(Self { class, field, pattern: WildMatch::new(pattern) })
    }
}

impl ClassRule {
    pub fn pattern(&self) -> &WildMatch {
        &self.pattern
    }

    pub fn applies_to(&self, state: &StateInfo) -> bool {
        self.matches(&StateSpec::new(&state.name, state.class).source(&state.file, 0).object(&state.object))
    }

    fn matches(&self, spec: &StateSpec) -> bool {
        let path = |path: &str| {
            let last_part = path.rsplit('/').next().unwrap_or(path);
            !path.is_empty() && (self.pattern.matches(path) || self.pattern.matches(last_part))
        };
        match self.field {
            Field::Name => self.pattern.matches(spec.name) || self.pattern.matches(&without_parameters(spec.name)),
            Field::File => path(spec.file),
            Field::Object => path(spec.object),
        }
    }
}

/// The user's last matching rule wins. HPCToolkit's rules come next, for what is declared as work.
pub fn class_of(spec: &StateSpec, rules: &[ClassRule]) -> Class {
    const PROGRESS_ENGINES: [&str; 3] = ["MPIDI_CRAY_Progress_wait", "MPID_Progress_wait", "MPIDI_CH3I_Progress"];
    match rules.iter().rfind(|rule| rule.matches(spec)) {
        Some(rule) => rule.class,
        None if spec.class != Class::Work => spec.class,
        None if PROGRESS_ENGINES.iter().any(|engine| spec.name.contains(engine)) => Class::Wait,
        None if spec.object.contains("/libpthread") || spec.file.ends_with("lush:parallel-overhead") => Class::Runtime,
        None => Class::Work,
    }
}
