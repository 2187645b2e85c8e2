// Two workers, of which one also calls the planted `repair` in each round.
const { once } = require("node:events");
const { Worker, isMainThread, parentPort } = require("node:worker_threads");

/** @param {number} steps */
function simulate(steps) {
  let state = 1;
  for (let step = 0; step < steps; step++) state = (state * 31 + step) % 1009;
  return state;
}

function repair() {
  let damaged = 1;
  for (let cell = 0; cell < 20_000_000; cell++) damaged = (damaged * 17 + cell) % 1013;
  return damaged;
}

async function main() {
  const workers = [new Worker(__filename), new Worker(__filename)];
  for (let round = 0; round < 12; round++) {
    workers.forEach((worker, number) => worker.postMessage(number === 1));
    await Promise.all(workers.map((worker) => once(worker, "message")));
  }
  await Promise.all(workers.map((worker) => worker.terminate()));
}

if (isMainThread) main();
else parentPort?.on("message", (isLate) => parentPort?.postMessage(simulate(20_000_000) + (isLate ? repair() : 0)));
