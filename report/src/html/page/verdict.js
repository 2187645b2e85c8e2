// The verdict, and the worst occurrence of each cause.

import { report, timeline } from "./data.js";
import { byId, make, makeButton } from "./dom.js";
import { layOut, rowsNamed } from "./layout.js";
import { fromTo } from "./units.js";
import { focusOn, redraw, scroller, scrollToAny, view } from "./view.js";

/** The position of the cause whose rows are at the top, or -1. */
export const chosen = { cause: -1 };

/**
 * Moves the late row and one that waited for it to the top, says so, and returns them.
 * @param {number} index
 */
export function chooseCause(index) {
  const worst = report.verdict.causes[index]?.worst;
  const names = worst ? [worst.late, worst.waiter] : [];
  const moved = names.flatMap(rowsNamed);
  chosen.cause = worst ? index : -1;
  layOut(moved);
  view.focus = worst ? { strips: moved, begin: worst.begin, end: worst.end } : null;
  byId("occurrence").hidden = !worst;
  redraw();
  if (!worst) return moved;

  const absent = names.filter((name) => name !== null && rowsNamed(name).length === 0);
  const sentences = [
    `Cause ${index + 1} at its worst, ${fromTo(worst.begin, worst.end)}: ${worst.late}`,
    worst.waiter === null ? `runs ${worst.name ?? "it"} within that time.` : `is late, and ${worst.waiter} waits.`,
    absent.length > 0 ? `This page leaves out ${absent.join(" and ")}.` : "",
    timeline.slice > (worst.end - worst.begin) / 4
      ? "This file is too coarse to show it well; tracemill view is exact."
      : "",
  ];
  const restore = moved.length > 0 ? [makeButton("Put the rows back in order", () => chooseCause(-1))] : [];
  byId("occurrence").replaceChildren(`${sentences.filter(Boolean).join(" ")} `, ...restore);
  return moved;
}

/**
 * @param {import("./data.js").Cause} cause
 * @param {number} index
 */
function causeItem({ heading, details, worst }, index) {
  const text = [make("b", "", heading), `. ${details} `];
  if (!worst) return make("li", "", ...text);
  const button = make("button", "", ...text, make("span", "", "Show the worst"));
  button.addEventListener("click", () => {
    view.remember();
    const moved = chooseCause(index);
    scroller.scrollTop = 0;
    focusOn(moved, worst.begin, worst.end);
    // A deep stack may not fit, so the lane of the function itself comes first.
    const stack = moved[0]?.lanes.filter(({ kind }) => kind === "states" || kind === "functions") ?? [];
    scrollToAny(stack.slice(0, worst.depth).slice(-1));
  });
  return make("li", "", button);
}

export function addVerdict() {
  const { overview, causes, remarks, trust } = report.verdict;
  /** @param {string} text */
  const paragraph = (text) => make("p", "", text);
  const list = causes.length > 0 ? [make("ol", "", ...causes.map(causeItem))] : [];
  byId("verdict").append(...overview.map(paragraph), ...list, ...remarks.map(paragraph), make("p", "quiet", trust));
}
