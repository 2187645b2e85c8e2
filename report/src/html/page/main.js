// Puts the page together.

import { connectAddress, updateAddress } from "./address.js";
import { addDeviceTime, addThreadTime } from "./bars.js";
import { connectControls, updateTip } from "./controls.js";
import { isCut, report, timeline } from "./data.js";
import { byId, inputById } from "./dom.js";
import { addFlame } from "./flame.js";
import { addIdleCores } from "./idle.js";
import { drawn, fill, graphs, layOut, rows, rowsNamed } from "./layout.js";
import { addLines } from "./lines.js";
import { addMatrix } from "./matrix.js";
import { measure, paint } from "./paint.js";
import { connectSearch } from "./search.js";
import { loadView } from "./server.js";
import { addTables } from "./tables.js";
import { counted, duration, fromTo, plain } from "./units.js";
import { addVerdict } from "./verdict.js";
import { scrollToAny, view } from "./view.js";
import { addWaitMap } from "./waiting.js";

/** With more than this, arrows would hide the states, so they start switched off. */
const READABLE_ARROWS = 2000;

const hasPath = report.tables.some(({ name }) => name === "critical_segments");
/** @param {(label: import("./data.js").Label) => boolean} counts */
const countInRun = (counts) => timeline.labels.filter(counts).reduce((sum, label) => sum + label.count, 0);
const arrowCount = countInRun((label) => label.class === "arrow");

function addHeader() {
  document.title = `${report.title} · tracemill`;
  byId("title").textContent = report.title;
  const [events, processes, threads] = (report.tables.find(({ name }) => name === "run")?.rows[0] ?? []).map(Number);
  const from = `from ${counted(threads, "thread")} in ${counted(processes, "process", "processes")}`;
  const run = `${counted(events, "event")} over ${duration(report.duration)}`;
  const states = countInRun((label) => !["arrow", "instant", "sampled"].includes(label.class));
  const window = `${counted(states, "state")} in the ${duration(timeline.end - timeline.begin)} ${fromTo(timeline.begin, timeline.end)}`;
  byId("size").textContent =
    isCut.before || isCut.after ? `${window}, ${from}. The whole run has ${run}.` : `${run}, ${from}`;
}

function tellWhatIsSummarised() {
  const { slice, counterSlice, rowCount = 0, counterCount = 0, lacksDetails, lacksJumps } = timeline;
  const parts = [
    slice > 0 && `what is shorter than ${duration(slice)} is drawn as its share of each slice of that length`,
    rows.length < rowCount && `${rows.length} of ${plain(rowCount)} rows are shown, with those that stand out`,
    drawn.arrows.length < arrowCount && `${plain(drawn.arrows.length)} of ${plain(arrowCount)} arrows are kept`,
    graphs.length < counterCount && `${plain(graphs.length)} of ${plain(counterCount)} counters are shown`,
    counterSlice > 0 && `counters give their range in each ${duration(counterSlice)}`,
    lacksJumps && "short waits and commands may lead nowhere",
    lacksDetails && "only the earliest arguments are kept",
  ].filter(Boolean);
  byId("summarised").hidden = parts.length === 0;
  byId("summarised").prepend(`Summarised: ${parts.join("; ")}. `);
  byId("view-command").textContent = `tracemill view ${report.arguments}`;
}

function drawTimeline() {
  measure();
  // The server then works while the old view is painted in its new place.
  if (timeline.isServed) loadView();
  paint();
  updateTip();
  updateAddress();
  const window = `--begin ${Math.floor(view.begin)}ns --end ${Math.ceil(view.end)}ns`;
  byId("command").textContent = `tracemill convert ${report.arguments} ${window} -o view.html`;
}

function addTimeline() {
  fill(timeline, rows);
  layOut([]);
  inputById("show-arrows").checked = arrowCount <= READABLE_ARROWS;
  byId("show-arrows").parentElement?.toggleAttribute("hidden", arrowCount === 0);
  byId("show-path").parentElement?.toggleAttribute("hidden", !hasPath);
  const [begin, end] = report.window;
  byId("covered").hidden = begin === timeline.begin && end === timeline.end;
  byId("covered").textContent = `The verdict covers the time ${fromTo(begin, end)}. The rest is faded.`;
  scrollToAny(rowsNamed(report.verdict.causes[0]?.worst?.late ?? null));
  if (!timeline.isServed) tellWhatIsSummarised();
  connectControls();
  connectSearch();
  view.draw = drawTimeline;
}

function addPictures() {
  const { waiting, idleCores, devices, threads, flame, lines, sources, messages, overlaps } = report;
  if (devices) addDeviceTime(devices);
  if (waiting && !waiting.isMinor) addWaitMap(waiting);
  if (idleCores) addIdleCores(idleCores);
  if (threads) addThreadTime(threads);
  if (flame) addFlame(flame);
  if (lines?.functions.length) addLines(lines, sources);
  if (messages) {
    const about = { id: "messages", title: "Messages", text: "Bytes from each row’s rank to each column’s." };
    addMatrix(about, messages, (from, to) => `From rank ${from} to rank ${to}`);
  }
  if (overlaps) {
    const about = {
      id: "overlaps",
      title: "Command overlaps",
      text: "How long two commands ran at the same time on one device, summed over the devices.",
    };
    addMatrix(about, overlaps, (a, b) => `${a} and ${b}`);
  }
}

addHeader();
addVerdict();
addTimeline();
addPictures();
addTables();
connectAddress();
