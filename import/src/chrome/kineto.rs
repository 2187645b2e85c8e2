//! PyTorch's profiler. Its categories tell the host from the device, since the ids of both can be small numbers.

use super::events::{Meaning, Naming};
use super::read::{Ids, Reader, Row};
use crate::profile::{Collective, Profiles, Role, TrackId, What, key_of, names};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value as Json;
use tracemill_formats::chrome::document::Fields;
use tracemill_formats::chrome::json::Raw;
use tracemill_sdk::{Operation, Purpose};

/// Gloo starts the two threads of a group one after the other.
const THREADS_OF_A_GROUP: i64 = 2;

/// The profiler's own window and cost, and what repeats a call or its correlation id.
pub fn is_left_out(fields: &Fields) -> bool {
    match (fields.category.bare(), fields.pid.0) {
        (b"ac2g" | b"async_gpu" | b"async_cpu_to_gpu", _) => true,
        (b"Trace", b"\"Spans\"" | b"\"Traces\"") | (b"overhead", b"-1") => true,
        (b"", b"\"Traces\"" | b"\"\"") => fields.reach.bare() == b"g",
        _ => false,
    }
}

impl Reader<'_> {
    pub fn kineto_slice(&mut self, fields: &Fields, ids: Ids) -> Option<Meaning> {
        Some(match fields.category.bare() {
            b"cpu_op" | b"Operator" | b"user_annotation" => self.operator(fields, ids),
            b"python_function" => {
                let text = fields.name.text();
                let name = match text.rsplit_once(" at 0x").filter(|_| text.ends_with('>')) {
                    Some((without_address, _)) => self.profiles.text(&format!("{without_address}>")),
                    None => self.profiles.text(&text),
                };
                Meaning { track: self.track(fields, ids, Row::Thread), name, what: What::Slice(Role::Work) }
            }
            b"cuda_runtime" | b"cuda_driver" | b"Runtime" => {
                let text = fields.name.text();
                let name = self.profiles.text(&text);
                let call = fields.args.members(["correlation"])[0].number();
                let role = match (self.role(name, Naming::Call, || names::role_of_call(&text, Some(0))), call) {
                    (Role::Launch { waits, .. }, Some(launch)) => Role::Launch { launch, waits },
                    (Role::Launch { .. }, None) => names::role_of_call(&text, None),
                    (Role::DeviceWait { .. }, call) => Role::DeviceWait { call },
                    (other, _) => other,
                };
                Meaning { track: self.track(fields, ids, Row::Thread), name, what: What::Slice(role) }
            }
            b"kernel" | b"Kernel" => self.command(fields, ids, None)?,
            b"gpu_memcpy" | b"gpu_memset" | b"Memcpy" | b"Memset" => self.command(fields, ids, Some(Purpose::Copy))?,
            b"gpu_user_annotation" => {
                let name = self.profiles.text(&fields.name.text());
                Meaning { track: self.track(fields, ids, Row::Device), name, what: What::Span }
            }
            _ => return None,
        })
    }

    fn operator(&mut self, fields: &Fields, ids: Ids) -> Meaning {
        let text = fields.name.text();
        let name = self.profiles.text(&text);
        let track = self.track(fields, ids, Row::Thread);
        let mut role = self.role(name, Naming::Operator, || names::role_of_operator(&text));
        if let Role::HostCollective { operation, collective } = &mut role {
            let operation = *operation;
            let [shape] = fields.args.members(["Input Dims"]);
            let size = (operation == Operation::Allreduce && !shape.is_absent()).then(|| key_of(shape.0));
            let part = Collective { size, ..Collective::new(track, operation, false) };
            *collective = names::needs_all_members(operation).then(|| self.profiles.add_collective(part));
            let process = self.profiles.track(track).process;
            self.profiles.processes[process].has_host_collectives = true;
        }
        Meaning { track, name, what: What::Slice(role) }
    }

    /// `None` if it is another writer's slice, with a category of the same name.
    fn command(&mut self, fields: &Fields, ids: Ids, purpose: Option<Purpose>) -> Option<Meaning> {
        let [launch, stream, bytes] = fields.args.members(["correlation", "stream", "bytes"]);
        if launch.is_absent() && stream.is_absent() {
            return None;
        }
        let text = fields.name.text();
        let track = self.track(fields, ids, Row::Stream);
        let purpose = purpose.unwrap_or_else(|| names::purpose_of_command(&text));
        let mut collective = None;
        if let Some(operation) = names::collective_of_kernel(&text) {
            let [called, group, size, number] =
                fields.args.members(["Collective name", "Process Group Name", "In msg nelems", "Seq"]);
            let operation = match (operation, called.is_absent()) {
                // Sends and receives run in the same kernel as an all-to-all, and the newest kernels have no telling name.
                (Operation::Alltoall | Operation::Other, false) => names::operation(&called.text()),
                (of_kernel, _) => of_kernel,
            };
            let size = size.number().filter(|_| operation == Operation::Allreduce);
            let group = (!group.is_absent()).then(|| self.profiles.text(&group.text()));
            let part = Collective { size, group, number: number.number(), ..Collective::new(track, operation, true) };
            collective = names::needs_all_members(operation).then(|| self.profiles.add_collective(part));
        }
        let what = What::Command { purpose: Some(purpose), launch: launch.number(), bytes: bytes.number(), collective };
        Some(Meaning { track, name: self.profiles.text(&text), what })
    }

    /// A `cuda_sync` event says what the call with its correlation id waits for. −1 stands for none, or for unknown.
    pub fn synchronization(&mut self, fields: &Fields, ids: Ids) -> Option<Meaning> {
        let [call, stream, other, recorded] =
            fields.args.members(["correlation", "stream", "wait_on_stream", "wait_on_cuda_event_record_corr_id"]);
        let call = call.number()?;
        let mut track_of = |stream: Raw| {
            let number = stream.number::<u32>().filter(|&number| number != u32::MAX)?;
            Some(self.stream(fields, ids, &number.to_string()))
        };
        let (track, what) = match fields.name.bare() {
            b"Stream Wait Event" => (
                Some(track_of(stream)?),
                What::QueueWait { call, other: track_of(other)?, recorded: recorded.number()? },
            ),
            b"Stream Sync" => (track_of(stream), What::AwaitedBy(call)),
            b"Event Sync" => (track_of(other), What::AwaitedBy(call)),
            _ => (None, What::AwaitedBy(call)),
        };
        let track = track.unwrap_or_else(|| self.track(fields, ids, Row::Device));
        Some(Meaning { track, name: self.profiles.text(""), what })
    }

    pub fn memory_counters(&mut self, fields: &Fields, ids: Ids) -> Vec<Meaning> {
        let [device, allocated, reserved] = fields.args.members(["Device Id", "Total Allocated", "Total Reserved"]);
        let owner = device.number::<u32>().map_or("CPU".into(), |device| format!("GPU {device}"));
        let track = self.track(fields, ids, Row::Process);
        let counter = |(what, value): (&str, Raw)| {
            let name = self.profiles.text(&format!("{owner} memory {what}"));
            Some(Meaning {
                track,
                name,
                what: What::Counter { value: value.number()?, unit: Some(self.profiles.text("B")) },
            })
        };
        [("allocated", allocated), ("reserved", reserved)].into_iter().filter_map(counter).collect()
    }
}

/// A file's `distributedInfo`.
pub struct Distributed {
    rank: u32,
    world_size: Option<u32>,
    /// The names of the rank's groups that use Gloo, in the order in which they were made.
    gloo_groups: Vec<String>,
}

impl Distributed {
    pub fn read(value: Raw) -> Option<Self> {
        let [rank, world_size, groups] = value.members(["rank", "world_size", "pg_config"]);
        let groups: Vec<Json> = serde_json::from_slice(groups.0).unwrap_or_default();
        let of_gloo = groups
            .iter()
            .filter(|group| group["backend_config"].as_str().is_none_or(|backend| backend.contains("gloo")));
        let gloo_groups = of_gloo.filter_map(|group| group["pg_name"].as_str().map(String::from)).collect();
        Some(Self { rank: rank.number()?, world_size: world_size.number(), gloo_groups })
    }

    /// `threads` has the id of each track that is a thread.
    pub fn apply(self, profiles: &mut Profiles, index: usize, mut threads: Vec<(i64, TrackId)>) {
        let groups = Vec::from_iter(self.gloo_groups.iter().map(|name| profiles.text(name)));
        let process = &mut profiles.processes[index];
        process.info.rank = Some(self.rank);
        process.world_size = self.world_size;

        // Nothing names the group of a Gloo operation, but each group has threads of its own.
        let on_host = process.collectives.iter().filter(|own| !own.is_kernel);
        let used = FxHashSet::from_iter(on_host.map(|own| own.track));
        threads.retain(|(_, track)| used.contains(track));
        threads.sort_by_key(|thread| thread.0);
        let mut teams = Vec::<(i64, TrackId)>::new();
        let mut team_of = FxHashMap::default();
        for (tid, track) in threads {
            if teams.last().is_none_or(|first| groups.len() > 1 && tid.saturating_sub(first.0) >= THREADS_OF_A_GROUP) {
                teams.push((tid, track));
            }
            team_of.insert(track, teams.len() - 1);
        }
        for own in process.collectives.iter_mut() {
            if let Some(&team) = team_of.get(&own.track) {
                own.track = teams[team].1;
                own.group = groups.get(team).copied().filter(|_| groups.len() == teams.len());
            }
        }
    }
}
