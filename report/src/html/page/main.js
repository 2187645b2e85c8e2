// Puts the page together.

import { connectControls } from "./controls.js";
import { report, timeline } from "./data.js";
import { byId, inputById, make } from "./dom.js";
import { bandOf, layOut } from "./layout.js";
import { paint } from "./paint.js";
import { addPictures } from "./pictures.js";
import { connectSearch } from "./search.js";
import { addTables } from "./tables.js";
import { counted, duration, plain } from "./units.js";
import { focusOn, redraw, scroller, scrollToAny, view } from "./view.js";

/** With more than this, arrows would hide the states, so they start switched off. */
const READABLE_ARROWS = 2000;

const hasPath = timeline.rows.some((row) => row.path.length > 0);

function addHeader() {
  document.title = `${report.title} · tracemill`;
  byId("title").textContent = report.title;
  const [events, processes, threads, length] = (report.tables.find(({ name }) => name === "run")?.rows[0] ?? []).map(
    Number,
  );
  const from = `${counted(threads, "thread")} in ${counted(processes, "process", "processes")}`;
  byId("size").textContent = `${counted(events, "event")} over ${duration(length)}, from ${from}`;

  const system = matchMedia("(prefers-color-scheme: dark)");
  /** @param {boolean} [isDark] */
  const setTheme = (isDark) => {
    document.documentElement.classList.toggle("dark", isDark);
    redraw();
  };
  system.addEventListener("change", () => setTheme(system.matches));
  byId("theme").addEventListener("click", () => setTheme());
  setTheme(system.matches);
}

function addVerdict() {
  const { overview, causes, remarks, trust } = report.verdict;
  const items = causes.map(({ text, location, begin, end }) => {
    const button = make("button", "", text, " ", make("span", "", "Show the worst"));
    button.addEventListener("click", () => {
      focusOn(bandOf(location), begin, end);
      scroller.scrollIntoView({ block: "nearest" });
    });
    return make("li", "", button);
  });
  /** @param {string} text */
  const paragraph = (text) => make("p", "", text);
  const list = items.length > 0 ? [make("ol", "", ...items)] : [];
  byId("verdict").append(...overview.map(paragraph), ...list, ...remarks.map(paragraph), make("p", "quiet", trust));
}

function tellWhatIsSummarised() {
  const { slice, counterSlice, rows, rowCount, arrows, arrowCount, counterCount, lacksDetails } = timeline;
  const counters = rows.reduce((sum, row) => sum + row.counters.length, 0);
  const parts = [
    slice > 0 && `what is shorter than ${duration(slice)} is drawn as its share of each slice of that length`,
    rows.length < rowCount &&
      `${rows.length} of ${plain(rowCount)} rows are shown, with those that stand out (--ranks picks others)`,
    arrows.length < arrowCount && `${plain(arrows.length)} of ${plain(arrowCount)} arrows are kept`,
    counters < counterCount && `${plain(counters)} of ${plain(counterCount)} counters are shown`,
    counterSlice > 0 && `counters give their range in each ${duration(counterSlice)}`,
    slice > 0 && hasPath && "short stretches of the critical path may be merged",
    lacksDetails && "only the earliest arguments are kept",
  ].filter(Boolean);
  byId("summarised").hidden = parts.length === 0;
  byId("summarised").textContent =
    `Summarised: ${parts.join("; ")}. For every event, zoom in and run the command below.`;
}

function addTimeline() {
  const names = layOut();
  byId("names").append(...(names.length > 0 ? names : [make("div", "quiet", "Nothing to draw")]));
  inputById("show-arrows").checked = timeline.arrows.length <= READABLE_ARROWS;
  byId("show-arrows").parentElement?.toggleAttribute("hidden", timeline.arrows.length === 0);
  byId("show-path").parentElement?.toggleAttribute("hidden", !hasPath);
  const culprit = bandOf(report.verdict.causes[0]?.location);
  if (culprit) scrollToAny([culprit]);
  tellWhatIsSummarised();
  connectControls();
  connectSearch();
  view.draw = () => {
    paint();
    const window = `--begin ${Math.floor(view.begin)}ns --end ${Math.ceil(view.end)}ns`;
    byId("command").textContent = `${report.command} ${window} -o view.html`;
  };
}

addHeader();
addVerdict();
addTimeline();
addPictures();
addTables();
