// What part of the timeline is in sight, and what is picked out in it.

import { timeline } from "./data.js";
import { byId } from "./dom.js";

/** @import { Strip } from "./layout.js" */

const NARROWEST = 10;
/** Zooming or panning that follows within so many milliseconds is part of one move, which Back undoes as a whole. */
const MOVE_PAUSE = 1000;

export const plot = /** @type {HTMLCanvasElement} */ (byId("plot"));
export const scroller = byId("scroller");

export const view = {
  begin: timeline.begin,
  end: Math.max(timeline.end, timeline.begin + NARROWEST),
  /** In pixels, as last drawn. */
  width: 1,
  top: 0,
  height: 0,
  /** @type {boolean[] | null} By label, while there is a search. */
  matches: null,
  /** @type {{strips: Strip[], begin: number, end: number} | null} */
  focus: null,
  /** Draws the view. */
  draw: () => {},
  /** Lets the browser's Back return to the present view. */
  remember: () => {},
};

export const wholeLength = view.end - view.begin;

/** @param {number} time */
export const xOf = (time) => ((time - view.begin) / (view.end - view.begin)) * view.width;

/** @param {number} x */
export const timeAt = (x) => view.begin + (x / view.width) * (view.end - view.begin);

/** The shortest time that is told apart on the screen. It is a power of two, as slices are. */
export const grain = () => 2 ** Math.ceil(Math.log2((view.end - view.begin) / view.width));

/**
 * Whether any of a strip is in sight, or within `margin` pixels of that.
 * @param {Strip} strip
 */
export function isInSight({ top, height }, margin = 0) {
  return top + height >= view.top - margin && top <= view.top + view.height + margin;
}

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

let lastMove = -Infinity;

function noteMove() {
  if (performance.now() - lastMove > MOVE_PAUSE) view.remember();
  lastMove = performance.now();
}

/**
 * @param {number} factor Below 1 zooms in.
 * @param {number} x The point that stays where it is.
 */
export function zoom(factor, x = view.width / 2) {
  const length = Math.max(NARROWEST, (view.end - view.begin) * factor);
  noteMove();
  show(timeAt(x) - (x / view.width) * length, length);
}

/** @param {number} pixels */
export function pan(pixels) {
  if (view.end - view.begin < wholeLength) noteMove();
  show(timeAt(pixels), view.end - view.begin);
}

/**
 * Brings a stretch of some rows or lanes into sight, and outlines it.
 * @param {Strip[]} strips
 * @param {number} begin
 * @param {number} end
 */
export function focusOn(strips, begin, end) {
  const margin = end > begin ? (end - begin) / 2 : wholeLength / 1000;
  view.focus = { strips, begin, end };
  show(begin - margin, end - begin + 2 * margin);
  reveal(strips);
}

/**
 * Scrolls the rows and the page, so that the first of these is in the window.
 * @param {Strip[]} strips
 */
export function reveal(strips) {
  scrollToAny(strips.slice(0, 1));
  byId("stage").scrollIntoView({ block: "nearest" });
  scroller.scrollIntoView({ block: "nearest" });
}

/**
 * Scrolls the rows to the first of these, unless one is in sight.
 * @param {Strip[]} strips
 */
export function scrollToAny(strips) {
  const { scrollTop, clientHeight } = scroller;
  const inSight = strips.some(({ top, height }) => top >= scrollTop && top + height <= scrollTop + clientHeight);
  if (strips.length > 0 && !inSight) scroller.scrollTop = strips[0].top - clientHeight / 3;
}
