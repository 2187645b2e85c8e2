//! Seeded pools, teams and pipelines on up to 64 cores. Each runs with a cause and again without it, which gives the truth.

use super::explained;
use super::machine::{self, Action, Path, Program};
use crate::verdict::judgement::Judgement;
use fastrand::Rng;

const MS: f64 = 1e6;
const ROUNDS: usize = 4;
const SEEDS: u64 = 24;
const COMMON: Path = &["work", "common"];
const PLANTED: Path = &["work", "planted"];
const STAGES: [Path; 4] = [&["work", "decode"], &["work", "parse"], &["work", "filter"], &["work", "encode"]];

/// What one seed decides. The same random numbers are drawn with the cause and without it.
struct Plan {
    random: Rng,
    workers: usize,
    /// 1 with the cause, and 0 without it.
    cause: f64,
}

impl Plan {
    /// No two pieces of real work are equally long.
    fn about(&mut self, milliseconds: f64) -> f64 {
        milliseconds * MS * (0.98 + 0.04 * self.random.f64())
    }

    fn planted(&mut self, milliseconds: f64) -> Action {
        Action::Run(PLANTED, self.about(milliseconds) * self.cause)
    }
}

/// The first thread starts all others, does its part, and joins them.
fn under_main(part: Vec<Action>, others: Program) -> Program {
    let each = |action: fn(usize) -> Action| (1..=others.len()).map(action);
    let main = each(Action::Start).chain(part).chain(each(Action::Join)).collect();
    [vec![main], others].concat()
}

/// A worker that has done a job takes the next, until one tells it to end.
fn job(work: Vec<Action>, queue: usize) -> Vec<Action> {
    [work, vec![Action::Take(queue)]].concat()
}

fn pool(plan: &mut Plan, has_serial_step: bool) -> Program {
    const TASKS: usize = 0;
    const DONE: usize = 1;
    let mut main = Vec::new();
    for _ in 0..ROUNDS {
        let tasks = 8 * plan.workers;
        let slow = plan.random.usize(tasks / 2..tasks);
        if has_serial_step {
            main.push(plan.planted(40.0));
        }
        for task in 0..tasks {
            let mut work = vec![Action::Run(COMMON, plan.about(10.0)), Action::Put(DONE, Vec::new())];
            if task == slow && !has_serial_step {
                work.insert(0, plan.planted(80.0));
            }
            main.push(Action::Put(TASKS, job(work, TASKS)));
        }
        main.extend(vec![Action::Take(DONE); tasks]);
    }
    main.extend(vec![Action::Put(TASKS, Vec::new()); plan.workers]);
    under_main(main, vec![vec![Action::Take(TASKS)]; plan.workers])
}

/// The straggler is another member in each round, or always the same.
fn team(plan: &mut Plan, moves: bool) -> Program {
    let mut members = vec![Vec::new(); plan.workers];
    let mut straggler = plan.random.usize(..plan.workers);
    for _ in 0..ROUNDS {
        members[straggler].push(plan.planted(40.0));
        for member in &mut members {
            member.extend([Action::Run(COMMON, plan.about(80.0)), Action::Meet(plan.workers)]);
        }
        straggler = if moves { plan.random.usize(..plan.workers) } else { straggler };
    }
    under_main(members.remove(0), members)
}

/// Each round has threads of its own.
fn waves(plan: &mut Plan) -> Program {
    let mut program = vec![Vec::new()];
    for _ in 0..ROUNDS {
        let wave = program.len()..program.len() + plan.workers;
        program.extend(wave.clone().map(|_| vec![Action::Run(COMMON, plan.about(80.0))]));
        let straggler = plan.random.usize(wave.clone());
        program[straggler].push(plan.planted(40.0));
        program[0].extend(wave.clone().map(Action::Start).chain(wave.map(Action::Join)));
    }
    program
}

/// The stages are equally wide. An item needs one of a few places, which it has until the last stage is done with it.
fn pipeline(plan: &mut Plan) -> Program {
    let stages = plan.workers.min(STAGES.len());
    let width = plan.workers / stages;
    let slow = plan.random.usize(..stages);
    let [places, free] = [3 * stages * width, stages];
    let mut main = vec![Action::Put(free, Vec::new()); places];
    for _ in 0..100 * width {
        let mut next = Action::Put(free, Vec::new());
        for stage in (0..stages).rev() {
            let mut work = vec![Action::Run(STAGES[stage], plan.about(3.0)), next];
            if stage == slow {
                work.insert(0, plan.planted(6.3));
            }
            next = Action::Put(stage, job(work, stage));
        }
        main.extend([Action::Take(free), next]);
    }
    main.extend(vec![Action::Take(free); places]);
    let stage_of_each = || (0..stages * width).map(|thread| thread / width);
    main.extend(stage_of_each().map(|stage| Action::Put(stage, Vec::new())));
    under_main(main, stage_of_each().map(|stage| vec![Action::Take(stage)]).collect())
}

/// Threads that a runtime might add: some that never get work, and a heartbeat that takes up to a tenth of a core.
fn add_bystanders(program: &mut Program, random: &mut Rng) {
    let mut bystanders = vec![vec![Action::Idle]; random.usize(..8)];
    if random.bool() {
        bystanders.insert(0, vec![Action::Beat([random.f64().powi(2) * MS, 10.0 * MS])]);
        let join = Action::Join(program.len());
        program[0].push(join);
    }
    for bystander in bystanders {
        let start = Action::Start(program.len());
        program[0].insert(0, start);
        program.push(bystander);
    }
}

struct Outcome {
    length: f64,
    workers: usize,
    /// The name of each, and the least and the most that it is said to gain.
    causes: Vec<(String, [f64; 2])>,
    text: String,
}

fn outcome(shape: fn(&mut Plan) -> Program, mut plan: Plan, cores: usize) -> Outcome {
    let mut program = shape(&mut plan);
    add_bystanders(&mut program, &mut plan.random);
    let (script, length) = machine::run(program, cores, &mut plan.random);
    let (explanation, anomalies) = explained(&script);
    assert_eq!(Vec::from_iter(anomalies.iter().map(|(kind, _)| kind)), [""; 0]);
    let judgement = Judgement::new(&explanation, &anomalies);
    let causes = judgement.claimed.iter().map(|cause| {
        let gain = cause.gain.unwrap();
        let name = cause.path.outwards().next().unwrap().to_string();
        (name, [gain, judgement.higher_gain(cause).unwrap_or(gain)].map(|gain| gain as f64))
    });
    let text = super::text_of(&explanation, &anomalies);
    Outcome { length, workers: explanation.efficiency.workers as usize, causes: causes.collect(), text }
}

fn check(shape: fn(&mut Plan) -> Program) {
    for seed in 0..SEEDS {
        let mut random = Rng::with_seed(seed);
        let cores = [2, 4, 8, 16, 32, 64][seed as usize % 6];
        // A program may leave half of the machine unused.
        let workers = if seed / 6 % 2 == 0 { cores } else { (cores / 2).max(2) };
        let random = random.fork();
        let [with, without] =
            [1.0, 0.0].map(|cause| outcome(shape, Plan { random: random.clone(), workers, cause }, cores));
        let case = format!("seed {seed}, {workers} workers on {cores} cores");
        assert!(without.causes.is_empty(), "{case}: {}", without.text);
        // The first thread may need a core to hand out the work.
        assert!((workers..=workers + 1).contains(&without.workers), "{case}: {}", without.text);

        let (name, [least, most]) = with.causes.first().unwrap_or_else(|| panic!("{case}: {}", with.text));
        assert_eq!(name, "planted", "{case}: {}", with.text);
        let gain = with.length - without.length;
        let tolerance = 0.05 * with.length;
        assert!((least - tolerance..most + tolerance).contains(&gain), "{case}: it gains {gain} ns: {}", with.text);
    }
}

#[test]
fn a_pool_with_one_slow_task() {
    check(|plan| pool(plan, false));
}

#[test]
fn a_pool_with_a_serial_step() {
    check(|plan| pool(plan, true));
}

#[test]
fn a_team_with_a_straggler() {
    check(|plan| team(plan, false));
    check(|plan| team(plan, true));
}

#[test]
fn waves_of_short_lived_threads() {
    check(waves);
}

#[test]
fn a_pipeline_with_a_slow_stage() {
    check(pipeline);
}
