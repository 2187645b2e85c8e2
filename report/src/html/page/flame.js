// The flame graph of all threads' call paths, coloured by name or by the waiting that each caused.

import { apartFrom, cssColor, inkOn } from "./colors.js";
import { make, styled, withTip } from "./dom.js";
import { addFigure, blend, colorScale } from "./figure.js";
import { showLinesOf } from "./lines.js";
import { counted, duration, percent, plain } from "./units.js";

/** @import { PackedFrame } from "./data.js" */

/**
 * @typedef {object} Frame
 * @property {string} name
 * @property {number} color
 * @property {number} depth
 * @property {number} left The time of all that lies to its left.
 * @property {number} total
 * @property {number} cost
 * @property {string[]} facts
 * @property {Frame | undefined} parent
 */

const FRAME_HEIGHT = 20;
/** As a percentage of the width. */
const NARROWEST_FRAME = 0.05;
const COSTLESS = "var(--line)";
const COSTLIEST = "var(--wait)";

/**
 * A frame follows its parent, and starts where the last of its siblings ended.
 * @param {PackedFrame[]} packed
 */
function placeFrames(packed) {
  const edges = [0];
  /** @type {Frame[]} */
  const ancestors = [];
  return packed.map(([name, color, depth, total, own, samples, source, cost]) => {
    const left = edges[depth];
    const parent = ancestors[depth - 1];
    edges.splice(depth, 2, left + total, left);
    const facts = [`${duration(own)} in itself${samples > 0 ? `, ${counted(samples, "sample")}` : ""}`, source ?? ""];
    ancestors[depth] = { name, color: apartFrom(color, parent?.color), depth, left, total, cost, facts, parent };
    return ancestors[depth];
  });
}

/**
 * Where an arrow key leads.
 * @param {Frame[]} shown
 * @param {Frame} frame
 * @param {string} key
 */
function neighbour(shown, frame, key) {
  const level = shown.filter((other) => other.depth === frame.depth);
  return new Map([
    ["ArrowUp", frame.parent],
    ["ArrowDown", shown.find((other) => other.parent === frame)],
    ["ArrowLeft", level[level.indexOf(frame) - 1]],
    ["ArrowRight", level[level.indexOf(frame) + 1]],
  ]).get(key);
}

/** @param {import("./data.js").Flame} flame */
export function addFlame({ count, frames: packed, elsewhere }) {
  const frames = placeFrames(packed);
  const whole = { left: 0, total: frames.reduce((sum, frame) => sum + (frame.parent ? 0 : frame.total), 0) || 1 };
  const highestCost = frames.reduce((most, frame) => Math.max(most, frame.cost), 0);
  const graph = make("div", "frames");
  const byCost = Object.assign(make("input", ""), { type: "checkbox", id: "by-cost", checked: highestCost > 0 });
  const scale = colorScale(["none", COSTLESS], [duration(highestCost), COSTLIEST]);
  let root = whole;
  /** The one frame that Tab stops at. */
  let active = frames[0];
  /** @type {Map<Frame, HTMLElement>} */
  let boxes = new Map();

  /** @param {number} time */
  const place = (time) => Math.max(0, Math.min(100, (100 * (time - root.left)) / root.total));
  /** @param {Frame} frame */
  const activate = (frame) => {
    active = frame;
    boxes.forEach((box, other) => (box.tabIndex = other === frame ? 0 : -1));
    return boxes.get(frame);
  };
  /** @param {Frame} frame */
  const makeBox = (frame) => {
    const width = place(frame.left + frame.total) - place(frame.left);
    const box = styled(make("button", "cut", width > 2 ? frame.name : ""), {
      left: `${place(frame.left)}%`,
      width: `${width}%`,
      top: `${frame.depth * FRAME_HEIGHT}px`,
      background: byCost.checked ? blend(COSTLESS, COSTLIEST, frame.cost / highestCost) : cssColor(frame.color),
      color: byCost.checked ? "" : inkOn(frame.color),
    });
    box.setAttribute("aria-label", frame.name);
    box.addEventListener("click", () => {
      root = frame === root ? whole : frame;
      showLinesOf(frame.name);
      draw();
      activate(frame)?.focus();
    });
    const total = `${duration(frame.total)} in all (${percent(frame.total / whole.total)})`;
    const cost = frame.cost > 0 ? `with its callees, it made others wait for ${duration(frame.cost)}` : "";
    return withTip(box, () => [frame.name, total, cost, ...frame.facts]);
  };
  const draw = () => {
    const shown = frames.filter((frame) => place(frame.left + frame.total) - place(frame.left) >= NARROWEST_FRAME);
    boxes = new Map(shown.map((frame) => [frame, makeBox(frame)]));
    activate(boxes.has(active) ? active : shown[0]);
    graph.replaceChildren(...boxes.values());
    graph.style.height = `${(1 + Math.max(0, ...shown.map((frame) => frame.depth))) * FRAME_HEIGHT}px`;
    scale.hidden = !byCost.checked;
  };
  graph.addEventListener("keydown", (event) => {
    const next = neighbour([...boxes.keys()], active, event.key);
    if (next) activate(next)?.focus();
    if (event.key.startsWith("Arrow")) event.preventDefault();
  });
  byCost.addEventListener("change", draw);
  draw();

  const choice = highestCost > 0 ? [make("label", "key", byCost, " Colour by the waiting that it caused"), scale] : [];
  const caption = [
    "Time summed over all threads. Click a call to widen it, and again to go back. ",
    elsewhere > 0
      ? `${duration(elsewhere)} of the waiting is unattributed, or is for a device or a call that is not drawn here. `
      : "",
    ...choice,
  ];
  const note = count > frames.length && `Summarised: the longest ${plain(frames.length)} of ${plain(count)} paths.`;
  addFigure({ id: "flame", title: "Flame graph", caption, note }, graph);
}
