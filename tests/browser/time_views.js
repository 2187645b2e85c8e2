// Usage: node time_views.js TRACE. For benches/speed/view.rs: serves a run, zooms in on it step by step, and prints
// as JSON what that took. A view's time is from the key press until its answer is drawn.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, readdirSync, readlinkSync, statSync } from "node:fs";
import { Visit } from "./visit.js";

const ZOOM_STEPS = 30;

async function timeKey(key) {
  const plot = document.getElementById("plot");
  const start = performance.now();
  plot.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  do await new Promise((done) => requestAnimationFrame(done));
  while (plot.ariaBusy === "true");
  return performance.now() - start;
}

/** Of the temporary files that a process has open. */
function unnamedBytes(pid) {
  const files = readdirSync(`/proc/${pid}/fd`).map((fd) => `/proc/${pid}/fd/${fd}`);
  return files
    .filter((file) => readlinkSync(file).endsWith("(deleted)"))
    .reduce((sum, file) => sum + statSync(file).size, 0);
}

const started = performance.now();
const server = spawn("tracemill", ["view", "--no-browser", process.argv[2]], { stdio: ["ignore", "pipe", "ignore"] });
try {
  const [address] = await once(server.stdout, "data");
  const indexSeconds = (performance.now() - started) / 1000;
  const indexMegabytes = unnamedBytes(server.pid) / 1e6;
  const times = [];
  await Visit.of("chromium", String(address).trim(), async (visit) => {
    await visit.drawn();
    for (const key of [...Array(ZOOM_STEPS).fill(["+", "ArrowRight"]).flat(), "0"]) {
      times.push(await visit.page.evaluate(timeKey, key));
    }
  });
  times.sort((a, b) => a - b);
  const mebibytes = readFileSync(`/proc/${server.pid}/status`, "utf8").match(/VmHWM:\s*(\d+)/)[1] / 1024;
  const [medianMs, slowestMs] = [times[times.length >> 1], times.at(-1)];
  console.log(JSON.stringify({ indexSeconds, indexMegabytes, mebibytes, medianMs, slowestMs }));
} finally {
  server.kill();
}
