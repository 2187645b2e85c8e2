// Zooming and panning, by mouse, keyboard and button.

import { timeline } from "./data.js";
import { byId, hideTip, showTip } from "./dom.js";
import { describe, markAt } from "./hover.js";
import { followJump, jumpsFrom } from "./jumps.js";
import { focusOn, pan, plot, redraw, scroller, show, view, wholeLength, zoom } from "./view.js";

const ZOOM_STEP = 1.6;
const SCROLL_STEP = 60;
/** A click moves by no more pixels than this, and no second one follows within so many milliseconds. */
const CLICK_SLACK = 3;
const DOUBLE_CLICK = 300;

/** @type {{clientX: number, clientY: number} | null} Where the pointer rests on the timeline. */
let pointer = null;

/** The view may move under a pointer that does not, so this follows each drawing. */
export function updateTip() {
  if (!pointer) return;
  const { left, top } = plot.getBoundingClientRect();
  showTip(pointer, describe({ offsetX: pointer.clientX - left, offsetY: pointer.clientY - top }, updateTip));
}

function showWholeRun() {
  view.remember();
  view.focus = null;
  show(timeline.begin, wholeLength);
}

/** @param {WheelEvent} event */
function turnWheel(event) {
  const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
  if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
    pan((event.deltaX || event.deltaY) * pixels);
  } else if (event.cancelable && (event.ctrlKey || event.deltaY < 0 || view.end - view.begin < wholeLength)) {
    zoom(Math.exp((event.deltaY * pixels) / 300), event.offsetX);
  } else {
    // With nothing left to zoom out of, or in the middle of a scroll, the wheel is the page's.
    return;
  }
  event.preventDefault();
}

/** @type {[keys: string[], action: () => void][]} */
const KEYS = [
  [["+", "=", "w"], () => zoom(1 / ZOOM_STEP)],
  [["-", "s"], () => zoom(ZOOM_STEP)],
  [["ArrowLeft", "a"], () => pan(-view.width / 8)],
  [["ArrowRight", "d"], () => pan(view.width / 8)],
  [["0"], showWholeRun],
];

/**
 * The keys are the timeline's while it has the focus, or while it is in the window and nothing has.
 * @param {EventTarget | null} target
 */
function hasKeys(target) {
  const { top, bottom } = scroller.getBoundingClientRect();
  const isNearby = target instanceof Node && (target === document.body || byId("verdict").contains(target));
  return (target instanceof Node && byId("timeline").contains(target)) || (isNearby && bottom > 0 && top < innerHeight);
}

/** @param {KeyboardEvent} event */
function pressKey(event) {
  if (event.target === byId("search") || event.ctrlKey || event.metaKey || event.altKey) return;
  const action = KEYS.find(([keys]) => keys.includes(event.key))?.[1];
  if (event.key === "/") byId("search").focus();
  else if (action && hasKeys(event.target)) action();
  else if (event.target === plot && event.key === "ArrowUp") scroller.scrollTop -= SCROLL_STEP;
  else if (event.target === plot && event.key === "ArrowDown") scroller.scrollTop += SCROLL_STEP;
  else return;
  event.preventDefault();
}

export function connectControls() {
  let last = { x: 0, y: 0 };
  let pressed = last;
  let clickTimer = 0;
  plot.addEventListener("pointerdown", (event) => {
    pressed = last = { x: event.clientX, y: event.clientY };
    clearTimeout(clickTimer);
    if (event.button === 0) plot.setPointerCapture(event.pointerId);
  });
  plot.addEventListener("pointermove", (event) => {
    if (!plot.hasPointerCapture(event.pointerId)) return;
    if (last.x !== event.clientX) pan(last.x - event.clientX);
    scroller.scrollTop += last.y - event.clientY;
    last = { x: event.clientX, y: event.clientY };
  });
  plot.addEventListener("click", (event) => {
    const found = markAt(event);
    if (!found || event.detail > 1 || Math.hypot(event.clientX - pressed.x, event.clientY - pressed.y) > CLICK_SLACK)
      return;
    clickTimer = setTimeout(async () => {
      const jump = (await jumpsFrom(found.lane, found.mark))(found.time);
      if (jump) followJump(jump);
    }, DOUBLE_CLICK);
  });
  plot.addEventListener("dblclick", (event) => {
    const found = markAt(event);
    if (!found) return;
    view.remember();
    focusOn([found.lane], found.mark.start, found.mark.end);
  });
  plot.addEventListener("wheel", turnWheel, { passive: false });
  plot.addEventListener("mousemove", (event) => {
    pointer = event.buttons === 0 ? event : null;
    if (pointer) updateTip();
    else hideTip();
  });
  plot.addEventListener("mouseleave", () => {
    pointer = null;
    hideTip();
  });
  addEventListener("keydown", pressKey);
  addEventListener("resize", redraw);
  scroller.addEventListener("scroll", redraw);
  byId("zoom-in").addEventListener("click", () => zoom(1 / ZOOM_STEP));
  byId("zoom-out").addEventListener("click", () => zoom(ZOOM_STEP));
  byId("reset").addEventListener("click", showWholeRun);
  byId("show-path").addEventListener("change", redraw);
  byId("show-arrows").addEventListener("change", redraw);
}
