//! `kitchen.tpl` as a Rust plugin.

use tracemill_sdk::*;

struct Kitchen {
    open: State,
    cooking: State,
    washing: State,
    pending: Counter,
}

impl Module for Kitchen {
    fn describe() -> Description {
        Description::new("kitchen", "orders going through a kitchen").claim(Containers::Fxt, 0x42_0001..=0x42_000a)
    }

    fn new(timeline: &mut dyn Timeline) -> Self {
        let names = ["kitchen is open", "cooking", "Doing function kitchen_wash"];
        let [open, cooking, washing] = names.map(|name| timeline.state(&StateSpec::new(name, Class::Work)));
        Self { open, cooking, washing, pending: timeline.counter("pending orders", "") }
    }

    fn event(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Outcome {
        let at = event.at;
        let kitchen = event.at.on(event.process);
        let mut params = event.params();
        match event.code & 0xffff {
            1 => timeline.set(kitchen, self.pending, 0.0),
            2 => timeline.push(at, self.open),
            3 => timeline.add(kitchen, self.pending, 1.0),
            4 => timeline.push(at, self.cooking),
            6 => match (params.i32(), params.i32()) {
                (Some(id), Some(table)) => {
                    let [served, id_name, table_name] = ["served", "id", "table"].map(|name| timeline.name(name));
                    timeline.instant(at, served, &[(id_name, id.into()), (table_name, table.into())]);
                }
                _ => timeline.short_event(),
            },
            7 => timeline.add(kitchen, self.pending, -1.0),
            8 => timeline.push(at, self.washing),
            _ => timeline.pop(at),
        }
        Ok(())
    }
}

export_module!(Kitchen);
