//! Events that become counters and instants, and the arguments of any event.

use super::archive::Recorder;
use super::{Step, UNDEFINED_REFERENCE};
use rustc_hash::FxHashMap;
use tracemill_formats::otf2::codes::{event::*, *};
use tracemill_formats::otf2::read::{Attribute, Scope};
use tracemill_formats::shared::own_facts;
use tracemill_model::Anomaly;
use tracemill_sdk::{Arg, Class, Counter, Name, StateSpec, Value};

const UNKNOWN_EVENT: Anomaly =
    Anomaly { kind: "unknown_event", advice: "An event is of a kind that came after OTF2 3.2, and was skipped." };

/// The names of the one-sided events, in order.
const RMA_EVENTS: &str = "create window,destroy window,begin collective,end collective,group sync,request lock,acquire lock,\
    try lock,release lock,sync,wait for change,put,get,atomic,complete,complete,test,complete remotely";

#[derive(Default)]
pub struct Names {
    attributes: FxHashMap<u64, Name>,
    /// By member, and by scope where one location measures several.
    counters: FxHashMap<(u64, Option<Scope>), Counter>,
    /// The first scope that has each name.
    scopes: FxHashMap<String, Scope>,
}

pub fn nth(names: &str, index: u8) -> &str {
    names.split(',').nth(index.into()).unwrap_or_default()
}

impl Step<'_, '_> {
    fn value(&self, Attribute { of_type, bits, .. }: Attribute) -> Value {
        match of_type {
            TYPE_I8..=TYPE_I64 => Value::Int(bits as i64),
            TYPE_F32..=TYPE_F64 => Value::Float(f64::from_bits(bits)),
            TYPE_STRING => self.archive.definitions.text(bits).into(),
            _ => Value::Uint(bits),
        }
    }

    pub fn arguments(&mut self) -> Vec<Arg> {
        let definitions = &self.archive.definitions;
        let event = self.event;
        let argument = |&attribute: &Attribute| {
            let name = *self.declared.marks.attributes.entry(attribute.id).or_insert_with(|| {
                match definitions.attributes.get(&attribute.id) {
                    Some(&name) => self.timeline.name(definitions.text(name)),
                    None => self.timeline.name(&format!("attribute {}", attribute.id)),
                }
            });
            (name, self.value(attribute))
        };
        event.attributes.iter().map(argument).collect()
    }

    pub fn instant<const N: usize>(&mut self, name: &str, more: [(&str, Value); N]) {
        let mut args: Vec<Arg> = more.into_iter().map(|(name, value)| (self.timeline.name(name), value)).collect();
        args.extend(self.arguments());
        let name = self.timeline.name(name);
        self.timeline.instant(self.at, name, &args);
    }

    fn metric(&mut self) {
        let definitions = &self.archive.definitions;
        let members = definitions.metric_members(self.event.fields[0]).unwrap_or_default();
        let scope = definitions.distinct_scope(self.event.fields[0]);
        for (index, &sample) in self.event.attributes.iter().enumerate() {
            let Some((&member, metric)) =
                members.get(index).and_then(|member| definitions.metrics.get_key_value(member))
            else {
                return self.count(UNDEFINED_REFERENCE);
            };
            let declare = || {
                let mut name = definitions.text(metric.name).to_owned();
                if let Some(scope @ (_, scope_id)) = scope {
                    let own = definitions.scope_name(scope).unwrap_or("scope".into());
                    let is_first = *self.declared.marks.scopes.entry(own.clone()).or_insert(scope) == scope;
                    name += &if is_first { format!(" ({own})") } else { format!(" ({own} {scope_id})") };
                }
                self.timeline.counter(&name, definitions.text(metric.unit))
            };
            let counter = *self.declared.marks.counters.entry((member, scope)).or_insert_with(declare);
            let stored = match sample.of_type {
                TYPE_F64 => f64::from_bits(sample.bits),
                TYPE_I64 => sample.bits as i64 as f64,
                _ => sample.bits as f64,
            };
            if metric.relative {
                self.timeline.add(self.at, counter, stored * metric.scale);
            } else {
                self.timeline.set(self.at, counter, stored * metric.scale);
            }
        }
    }

    pub fn mark(&mut self) {
        let [first, second, third, ..] = self.event.fields;
        let definitions = &self.archive.definitions;
        let parameter = || definitions.parameters.get(&first).map_or("parameter", |&name| definitions.text(name));
        match self.event.id {
            METRIC => self.metric(),
            BUFFER_FLUSH => {
                let state = self.timeline.state(&StateSpec::new("Trace buffer flush", Class::Runtime));
                let span = self.timeline.span_begin(self.at, state, &[]);
                self.timeline.span_end(self.archive.nanos(first).unwrap_or(0).max(self.at.time), span);
            }
            PARAMETER_STRING if self.archive.recorder == Recorder::Tracemill => {
                match own_facts::milestone(definitions.text(second)) {
                    Some(fact) => self.fact(fact),
                    None => self.instant(definitions.text(second), []),
                }
            }
            PARAMETER_STRING => self.instant(parameter(), [("value", definitions.text(second).into())]),
            PARAMETER_INT => self.instant(parameter(), [("value", (second as i64).into())]),
            PARAMETER_UINT => self.instant(parameter(), [("value", second.into())]),
            CONTEXT_SAMPLE => {
                let region =
                    definitions.contexts.get(&first).and_then(|context| definitions.regions.get(&context.region));
                self.instant("sample", [("region", region.map(|region| definitions.text(region.name)).into())]);
            }
            MEASUREMENT_SWITCH => self.instant(if first == 1 { "measurement on" } else { "measurement off" }, []),
            id @ (RMA_PUT | RMA_GET) => self.instant(
                &format!("RMA {}", nth(RMA_EVENTS, id - FIRST_RMA)),
                [("remote", second.into()), ("bytes", third.into())],
            ),
            id @ FIRST_RMA..=LAST_RMA => self.instant(&format!("RMA {}", nth(RMA_EVENTS, id - FIRST_RMA)), []),
            PROGRAM_BEGIN => self.instant("program begin", [("program", definitions.text(first).into())]),
            PROGRAM_END => self.instant("program end", []),
            COLLECTIVE_REQUEST => self.instant("collective request", []),
            COLLECTIVE_COMPLETE => self.instant(
                "collective complete",
                [("operation", OPERATIONS.get(first as usize).map(|operation| operation.name()).into())],
            ),
            COMM_CREATE => self.instant("create communicator", []),
            COMM_DESTROY => self.instant("destroy communicator", []),
            _ => self.count(UNKNOWN_EVENT),
        }
    }
}
