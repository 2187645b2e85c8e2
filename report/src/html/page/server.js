// Asks `tracemill view` for what is in sight, and for the matches of a search. See `served.rs`.

import { byId, inputById } from "./dom.js";
import { fill, rows } from "./layout.js";
import { grain, isInSight, plot, redraw, view } from "./view.js";

/** Rows this near are loaded too, so that scrolling finds them drawn. */
const PRELOADED_PIXELS = 60;
/** What is too short to see is summed in slices of 2 to 4 pixels. Finer ones would take too long to come. */
const COARSENESS = 2;

/** @param {object} question */
export async function ask(question) {
  try {
    const response = await fetch("answer", { method: "POST", body: JSON.stringify(question) });
    if (!response.ok) throw new Error(await response.text());
    const answer = await response.json();
    byId("trouble").hidden = true;
    return answer;
  } catch (error) {
    byId("trouble").hidden = false;
    byId("trouble").textContent = `tracemill view does not answer, so this view is incomplete. ${error}`;
    return null;
  }
}

let lastQuestion = "";
let isLoading = false;

/** One view is asked for at a time. Drawing its answer asks for the next, if the view has moved on. */
export async function loadView() {
  const wanted = rows.filter((row) => [row, ...row.graphs].some((strip) => isInSight(strip, PRELOADED_PIXELS)));
  const question = {
    begin: Math.floor(view.begin),
    end: Math.ceil(view.end),
    grain: COARSENESS * grain(),
    rows: wanted.map(({ row }) => row),
    arrows: inputById("show-arrows").checked,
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
