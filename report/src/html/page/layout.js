// Where each row, lane and counter of the timeline lies, from the top.

import { timeline, unpack } from "./data.js";
import { make, styled } from "./dom.js";

/**
 * @typedef {{row: number, top: number, height: number}} Strip
 * @typedef {Strip & {kind: string, marks: import("./data.js").Mark[]}} Lane
 * @typedef {Strip & import("./data.js").Counter & {least: number, most: number}} Graph
 */

export const HEADING_HEIGHT = 22;
const GRAPH_HEIGHT = 30;
const INSTANTS_HEIGHT = 9;
const ROW_PADDING = 3;
const MANY_ROWS = 48;

/** @type {Lane[]} */
export const lanes = [];
/** @type {Graph[]} */
export const graphs = [];
/** @type {Strip[]} The lanes of each row together. */
export const bands = [];
/** @type {number[]} The tops of the processes' headings. */
export const headings = [];

const laneCount = timeline.rows.reduce((sum, row) => sum + row.lanes.length, 0);

/**
 * With many rows, seeing more of them matters more than the names on their states.
 * @param {number} lanesInRow
 */
function laneHeight(lanesInRow) {
  if (timeline.rows.length > MANY_ROWS) return Math.max(7, Math.floor(16 / lanesInRow));
  return laneCount > MANY_ROWS ? 14 : 18;
}

/**
 * Fills the lists above, and returns the names to go beside them.
 * @returns {HTMLElement[]}
 */
export function layOut() {
  /** @type {HTMLElement[]} */
  const names = [];
  let top = 0;
  /** @type {(className: string, text: string, height: number) => void} */
  const addName = (className, text, height) => {
    names.push(
      Object.assign(styled(make("div", `cut ${className}`, text), { height: `${height}px` }), { title: text }),
    );
    top += height;
  };
  timeline.rows.forEach(({ name, process, lanes: packed, counters }, row) => {
    const follows = timeline.rows[row - 1]?.process === process;
    const isAlone = !follows && timeline.rows[row + 1]?.process !== process && name.startsWith(process);
    if (!follows && !isAlone) {
      headings.push(top);
      addName("process", process, HEADING_HEIGHT);
    }
    let bottom = top + ROW_PADDING;
    for (const lane of packed) {
      const height = lane.kind === "instants" ? INSTANTS_HEIGHT : laneHeight(packed.length);
      lanes.push({ row, top: bottom, height, kind: lane.kind, marks: unpack(lane) });
      bottom += height;
    }
    const isHeading = name === process && packed.length === 0 && !isAlone;
    const height = isHeading ? 0 : Math.max(HEADING_HEIGHT, bottom + ROW_PADDING - top);
    bands.push({ row, top, height });
    const own = !isAlone && name.startsWith(`${process} `) ? name.slice(process.length + 1) : name;
    if (!isHeading)
      addName(isAlone ? "first single" : "first", own === process && !isAlone ? "whole process" : own, height);
    for (const counter of counters) {
      const least = counter.levels.reduce((least, level) => Math.min(least, level[1]), 0);
      const most = counter.levels.reduce((most, level) => Math.max(most, level[2]), 0);
      graphs.push({ ...counter, row, top, height: GRAPH_HEIGHT, least, most });
      addName("counter", counter.name, GRAPH_HEIGHT);
    }
  });
  return names;
}

/** @param {string} location */
export const bandOf = (location) => bands[timeline.rows.findIndex((row) => row.name === location)];

/**
 * The heights at which an arrow leaves and arrives.
 * @param {import("./data.js").Arrow} arrow
 */
export const arrowHeights = ([from, to]) => [from, to].map((row) => bands[row].top + bands[row].height / 2);
