// What part of the timeline is in sight, and what is picked out in it.

import { timeline } from "./data.js";
import { byId } from "./dom.js";

const NARROWEST = 10;

export const plot = /** @type {HTMLCanvasElement} */ (byId("plot"));
export const scroller = byId("scroller");

export const view = {
  begin: timeline.begin,
  end: Math.max(timeline.end, timeline.begin + NARROWEST),
  width: 1,
  /** @type {boolean[] | null} By label, while there is a search. */
  matches: null,
  /** @type {{top: number, height: number, begin: number, end: number} | null} */
  focus: null,
  /** Draws the view. */
  draw: () => {},
};

export const wholeLength = view.end - view.begin;

/** @param {number} time */
export const xOf = (time) => ((time - view.begin) / (view.end - view.begin)) * view.width;

/** @param {number} x */
export const timeAt = (x) => view.begin + (x / view.width) * (view.end - view.begin);

let isDrawPending = false;

export function redraw() {
  if (isDrawPending) return;
  isDrawPending = true;
  requestAnimationFrame(() => {
    isDrawPending = false;
    view.draw();
  });
}

/**
 * @param {number} begin
 * @param {number} length
 */
export function show(begin, length) {
  const kept = Math.min(wholeLength, Math.max(NARROWEST, length));
  view.begin = Math.max(timeline.begin, Math.min(begin, timeline.begin + wholeLength - kept));
  view.end = view.begin + kept;
  redraw();
}

/**
 * @param {number} factor Below 1 zooms in.
 * @param {number} x The point that stays where it is.
 */
export function zoom(factor, x = view.width / 2) {
  const length = Math.max(NARROWEST, (view.end - view.begin) * factor);
  show(timeAt(x) - (x / view.width) * length, length);
}

/** @param {number} pixels */
export const pan = (pixels) => show(timeAt(pixels), view.end - view.begin);

/**
 * Brings a stretch of a row or a lane into sight, and outlines it.
 * @param {import("./layout.js").Strip | undefined} strip
 * @param {number} begin
 * @param {number} end
 */
export function focusOn(strip, begin, end) {
  const margin = end > begin ? (end - begin) / 2 : wholeLength / 1000;
  view.focus = strip ? { top: strip.top, height: strip.height, begin, end } : null;
  show(begin - margin, end - begin + 2 * margin);
  if (strip) scrollToAny([strip]);
}

/**
 * Scrolls to the first of these, unless one is in sight.
 * @param {import("./layout.js").Strip[]} strips
 */
export function scrollToAny(strips) {
  const { scrollTop, clientHeight } = scroller;
  const inSight = strips.some(({ top, height }) => top >= scrollTop && top + height <= scrollTop + clientHeight);
  if (strips.length > 0 && !inSight) scroller.scrollTop = strips[0].top - clientHeight / 3;
}
