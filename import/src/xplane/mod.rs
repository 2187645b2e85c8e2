//! What the planes of a profile from JAX, TensorFlow or XLA mean. A file is one process.

mod devices;
mod host;
mod plane;

use crate::profile::{Profiles, key_of};
use plane::{Plane, Reader};
use std::ops::Range;
use tracemill_formats::shared::damage::CUT;
use tracemill_formats::xplane::Space;
use tracemill_model::{Anomaly, InputFile, Place, ReadError, limits};

pub fn read(file: &InputFile, profiles: &mut Profiles) -> Result<(), ReadError> {
    let space = Space::open(file)?;
    let process = profiles.add_process(file);
    profiles.processes[process].has_offsets = true;
    let mut reader = Reader { file, space, profiles, process };
    let mut rest = 0..file.size();
    let mut planes = std::collections::BTreeSet::new();
    while let Some(field) = reader.space.next_field(&mut rest)? {
        match field.number {
            1 => {
                let Range { start, end } = field.content;
                let plane = Plane::read(&mut reader, field.content)?;
                if !planes.insert((key_of(&plane.name), end - start)) && !plane.lines.is_empty() {
                    let cause =
                        format!("the plane {} comes twice, so the file was joined to a copy of itself", plane.name);
                    return Err(file.error(Place::Byte(start), cause));
                }
                reader.profiles.limit(planes.len(), limits::LOCATIONS, "planes");
                reader.read_plane(&plane)?;
            }
            2 | 3 => {
                let place = Place::Byte(field.content.start);
                let said = reader.space.text(field.content)?;
                let advice = format!("The profiler reported a problem, so its file may be incomplete: {said}");
                reader.profiles.count(Anomaly { kind: "profiler_warning", advice: &advice }, file, place);
            }
            4 => {
                let host = reader.space.text(field.content)?;
                let info = &mut reader.profiles.processes[process].info;
                info.label.clone_from(&host);
                info.host = host;
            }
            _ => {}
        }
    }
    if planes.is_empty() {
        let cause = "the file ends inside its first plane, and a plane's names come after its events; copy it again";
        return Err(file.error(Place::End, cause));
    }
    profiles.anomalies.record(CUT, (!rest.is_empty()).into(), file.name(), Place::Byte(rest.start));
    profiles.end_file(file, process)
}

impl Reader<'_> {
    fn read_plane(&mut self, plane: &Plane) -> Result<(), ReadError> {
        if let Some(start) = plane.start_time {
            self.profiles.processes[self.process].base = start;
        }
        match plane.name.strip_prefix("/device:") {
            _ if plane.lines.is_empty() => Ok(()),
            None if plane.name.starts_with("/host:") => self.read_host(plane),
            device => self.read_device(plane, &device.unwrap_or(&plane.name).replacen(':', " ", 1)),
        }
    }
}
