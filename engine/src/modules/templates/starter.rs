//! Change the codes and the parameters to yours. `tracemill dump TRACE` shows them.

use tracemill_sdk::*;

const STEP_BEGINS: u64 = 0x101;
const STEP_ENDS: u64 = 0x102;

struct Steps {
    step: State,
    number: Counter,
}

impl Module for Steps {
    fn describe() -> Description {
        Description::new("starter", "Steps of my program").claim(Containers::Both, STEP_BEGINS..=STEP_ENDS)
    }

    fn new(timeline: &mut dyn Timeline) -> Self {
        Self { step: timeline.state(&StateSpec::new("Step", Class::Work)), number: timeline.counter("Step number", "") }
    }

    fn event(&mut self, event: &Event, timeline: &mut dyn Timeline) -> Outcome {
        if event.code == STEP_ENDS {
            timeline.leave(event.at, self.step);
            return Ok(());
        }
        timeline.push(event.at, self.step);
        let mut params = event.params();
        match (params.i32(), params.i32()) {
            (Some(_thread), Some(step)) => timeline.set(event.at, self.number, step.into()),
            _ => timeline.short_event(),
        }
        Ok(())
    }
}

export_module!(Steps);
