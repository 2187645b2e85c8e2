//! PyTorch's profiler. Its categories tell the host from the device, since the ids of both can be small numbers.

use super::events::{Meaning, Naming};
use super::read::{Ids, Reader, Row};
use crate::profile::{Collective, Command, Profiles, Role, Side, Stage, TrackId, What, key_of, names};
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

fn has(fields: &Fields, argument: &str) -> bool {
    !fields.args.members([argument])[0].is_absent()
}

impl Reader<'_> {
    pub fn kineto_slice(&mut self, fields: &Fields, ids: Ids) -> Option<Meaning> {
        Some(match fields.category.bare() {
            b"cpu_op" | b"Operator" | b"user_annotation" => self.operator(fields, ids),
            b"python_function" => {
                let text = fields.name.path();
                let name = match text.rsplit_once(" at 0x").filter(|_| text.ends_with('>')) {
                    Some((without_address, _)) => self.profiles.text(&format!("{without_address}>")),
                    None => self.profiles.text(&text),
                };
                let what = What::Slice(names::role_of_python_function(&text));
                Meaning { track: self.host_thread(fields, ids), name, what }
            }
            b"cuda_runtime" | b"cuda_driver" | b"Runtime" => self.call(fields, ids),
            // Other vendors put their own name first, as in `xpu_runtime`.
            category
                if (category.ends_with(b"_runtime") || category.ends_with(b"_driver"))
                    && has(fields, "correlation") =>
            {
                self.call(fields, ids)
            }
            b"kernel" | b"Kernel" => self.command(fields, ids, None)?,
            b"gpu_memcpy" | b"gpu_memset" | b"Memcpy" | b"Memset" => self.command(fields, ids, Some(Purpose::Copy))?,
            b"mtia_ccp_events" => self.command(fields, ids, None)?,
            b"gpu_user_annotation" | b"cuda_event" | b"cuda_profiler_range" => self.on_device(fields, ids),
            // Each version adds categories, and a device's id is no process.
            _ if !self.is_device(ids)
                && (self.is_known_device(ids.0) || has(fields, "stream") && has(fields, "correlation")) =>
            {
                self.on_device(fields, ids)
            }
            _ => return None,
        })
    }

    fn on_device(&mut self, fields: &Fields, ids: Ids) -> Meaning {
        let name = self.profiles.text(&fields.name.text());
        Meaning { track: self.track(fields, ids, Row::Device), name, what: What::Span }
    }

    fn call(&mut self, fields: &Fields, ids: Ids) -> Meaning {
        let text = fields.name.text();
        let name = self.profiles.text(&text);
        let call = fields.args.members(["correlation"])[0].number();
        let role = self.role(name, Naming::Call, || names::role_of_call(&text, Some(0))).of_call(call);
        let track = self.host_thread(fields, ids);
        if let Role::Launch { launch, .. } = role {
            self.note_launch(launch);
        }
        Meaning { track, name, what: What::Slice(role) }
    }

    fn operator(&mut self, fields: &Fields, ids: Ids) -> Meaning {
        let text = fields.name.path();
        let name = self.profiles.text(&text);
        let track = self.host_thread(fields, ids);
        if let Some(role) = self.transfer(fields, track, &text) {
            return Meaning { track, name, what: What::Slice(role) };
        }
        let role = match self.role(name, Naming::Operator, || names::role_of_operator(&text)) {
            Role::HostCollective { operation, .. } => {
                let [shape] = fields.args.members(["Input Dims"]);
                let size = (operation == Operation::Allreduce && !shape.is_absent()).then(|| key_of(shape.0));
                let part = Collective { size, ..Collective::new(track, operation, false) };
                Role::HostCollective { operation, collective: Some(self.profiles.add_collective(part)) }
            }
            Role::Work if fields.category.bare() != b"user_annotation" => Role::Operator,
            other => other,
        };
        Meaning { track, name, what: What::Slice(role) }
    }

    /// The role of a slice that has to do with a send or a receive.
    fn transfer(&mut self, fields: &Fields, track: TrackId, name: &str) -> Option<Role> {
        let stages = [("c10d::", Stage::Call), ("gloo:", Stage::InGloo), ("nccl:", Stage::ForNccl)];
        let (call, stage) = stages.into_iter().find_map(|(prefix, stage)| Some((name.strip_prefix(prefix)?, stage)))?;
        let mut side = names::side_of_message(call)?;
        // These are only there with `record_shapes`.
        let [inputs, shapes, types] = fields.args.members(["Concrete Inputs", "Input Dims", "Input type"]);
        let [inputs, shapes, types] =
            [inputs, shapes, types].map(|raw| serde_json::from_slice::<Json>(raw.0).unwrap_or_default());
        if stage == Stage::Call && !call.contains("any_source") {
            side.peer = inputs[2].as_str().and_then(|peer| peer.parse().ok());
            side.tag = inputs[3].as_str().and_then(|tag| tag.parse().ok());
        }
        let lengths = shapes[0].as_array().into_iter().flatten().filter_map(Json::as_u64);
        side.bytes = lengths.fold(names::element_size(types[0].as_str().unwrap_or_default()), u64::saturating_mul);
        let position = self.profiles.add_transfer(track, stage, side);
        Some(if stage == Stage::InGloo { Role::Completes(position) } else { Role::Posts(position) })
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
        let collective = names::collective_of_kernel(&text).map(|operation| self.collective(fields, track, operation));
        let (purpose, launch, bytes) = (Some(purpose), launch.number(), bytes.number());
        let what = What::Command(Command { purpose, launch, bytes, collective, queued_before_end: None });
        Some(Meaning { track, name: self.profiles.text(&text), what })
    }

    fn collective(&mut self, fields: &Fields, track: TrackId, of_kernel: Operation) -> u32 {
        let [called, group, ranks, size, kind, number] = fields.args.members([
            "Collective name",
            "Process Group Name",
            "Process Group Ranks",
            "In msg nelems",
            "dtype",
            "Seq",
        ]);
        let operation = match (of_kernel, called.is_absent()) {
            // Sends and receives run in the same kernel as an all-to-all, and the newest kernels have no telling name.
            (Operation::Alltoall | Operation::Other, false) => names::operation(&called.text()),
            _ => of_kernel,
        };
        let side = names::side_of_message(&called.text()).map(|side| {
            let [peer] = fields.args.members([if side.is_send { "Dst Rank" } else { "Src Rank" }]);
            let bytes = names::element_size(&kind.text()).saturating_mul(size.number().unwrap_or(0));
            Side { peer: peer.number(), bytes, ..side }
        });
        // Groups that have no rank in common may have one name.
        let group = (!group.is_absent()).then(|| self.profiles.text(&format!("{} {}", group.text(), ranks.text())));
        let size = size.number().filter(|_| operation == Operation::Allreduce);
        let part = Collective { size, group, number: number.number(), side, ..Collective::new(track, operation, true) };
        self.profiles.add_collective(part)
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
    pub world_size: Option<u32>,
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
