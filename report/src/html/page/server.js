// Asks `tracemill view` for what is in sight, and for the matches of a search. See `served.rs`.

import { byId, inputById, makeButton } from "./dom.js";
import { fill, rows } from "./layout.js";
import { grain, isInSight, plot, redraw, view } from "./view.js";

/** Rows this near are loaded too, so that scrolling finds them drawn. */
const PRELOADED_PIXELS = 60;
/** What is too short to see is summed in slices of 2 to 4 pixels. Finer ones would take too long to come. */
const COARSENESS = 2;

/** In milliseconds. An answer that takes longer is missed. */
const PATIENCE = 2000;

let lastQuestion = "";
let isLoading = false;
let pending = new AbortController();

/** @param {string} problem */
function showTrouble(problem) {
  const retry = makeButton("Try again", () => {
    pending.abort();
    pending = new AbortController();
    lastQuestion = "";
    redraw();
  });
  byId("trouble").replaceChildren(`tracemill view ${problem}, so the timeline may still show an earlier view. `, retry);
  byId("trouble").hidden = false;
}

/** @param {object} question */
export async function ask(question) {
  const { signal } = pending;
  const timer = setTimeout(() => showTrouble("has not answered yet"), PATIENCE);
  try {
    const response = await fetch("answer", { method: "POST", body: JSON.stringify(question), signal });
    if (!response.ok) throw new Error(await response.text());
    const answer = await response.json();
    byId("trouble").hidden = true;
    return answer;
  } catch (error) {
    if (!signal.aborted) showTrouble(`does not answer (${error})`);
    return null;
  } finally {
    clearTimeout(timer);
  }
}

/** One view is asked for at a time. Drawing its answer asks for the next, if the view has moved on. */
export async function loadView() {
  const wanted = rows.filter((row) => [row, ...row.graphs].some((strip) => isInSight(strip, PRELOADED_PIXELS)));
  const question = {
    begin: Math.floor(view.begin),
    end: Math.ceil(view.end),
    grain: COARSENESS * grain(),
    rows: wanted.map(({ row }) => row),
    arrows: inputById("show-arrows").checked,
    path: inputById("show-path").checked,
  };
  if (isLoading) return;
  plot.setAttribute("aria-busy", String(JSON.stringify(question) !== lastQuestion));
  if (JSON.stringify(question) === lastQuestion) return;
  lastQuestion = JSON.stringify(question);
  isLoading = true;
  const drawing = await ask({ view: question });
  if (drawing) fill(drawing, wanted);
  isLoading = false;
  redraw();
}
