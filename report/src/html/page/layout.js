// The rows of the timeline: what they hold, and where each lane and counter lies from the top.

import { firstIndex, timeline, unpack, unpackJumps } from "./data.js";
import { byId, make, styled, titled } from "./dom.js";

/**
 * @typedef {{row: number, top: number, height: number}} Strip
 * @typedef {Strip & {kind: string, marks: import("./data.js").Mark[]}} Lane
 * @typedef {Strip & import("./data.js").Counter & {least: number, most: number}} Graph
 * @typedef {{lanes: Lane[], graphs: Graph[], path: import("./data.js").Mark[], jumps: import("./data.js").Jump[]}} RowContents
 * @typedef {Strip & import("./data.js").RowNames & RowContents} Row Its strip is that of its lanes.
 */

export const HEADING_HEIGHT = 22;
const GRAPH_HEIGHT = 30;
const INSTANTS_HEIGHT = 9;
const ROW_PADDING = 3;
const MANY_ROWS = 48;

/** @type {Row[]} */
export const rows = timeline.rows.map(({ lanes, counters }, row) => {
  const strip = { row, top: 0, height: 0 };
  const graphs = counters.map((counter) => {
    const least = counter.levels.reduce((least, level) => Math.min(least, level[1]), 0);
    const most = counter.levels.reduce((most, level) => Math.max(most, level[2]), 0);
    return { ...strip, ...counter, least, most };
  });
  const empty = lanes.map(({ kind }) => ({ ...strip, kind, marks: [] }));
  return { ...strip, ...timeline.names[row], graphs, lanes: empty, path: [], jumps: [] };
});
export const lanes = rows.flatMap((row) => row.lanes);
export const graphs = rows.flatMap((row) => row.graphs);
/** @type {number[]} The tops of the processes' headings. */
export const headings = [];
/** @type {Map<Strip, HTMLElement>} The name beside each row and counter. */
export const nameElements = new Map();

/** What the rows hold now. */
export const drawn = { slice: 0, arrows: /** @type {import("./data.js").Arrow[]} */ ([]) };

/**
 * Puts a drawing in its rows, and empties the others.
 * @param {import("./data.js").Drawing} drawing
 * @param {Row[]} filled
 */
export function fill({ slice, texts, rows: packed, arrows }, filled) {
  lanes.forEach((lane) => (lane.marks = []));
  graphs.forEach((graph) => (graph.levels = []));
  rows.forEach((row) => (row.path = []));
  filled.forEach((row, at) => {
    row.path = unpack(packed[at].path, texts);
    row.jumps = unpackJumps(packed[at].jumps, texts);
    row.lanes.forEach((lane, index) => (lane.marks = unpack(packed[at].lanes[index].marks, texts)));
    row.graphs.forEach((graph, index) => (graph.levels = packed[at].counters[index].levels));
  });
  drawn.slice = slice;
  drawn.arrows = arrows.map(([from, to, start, length, label, text]) => {
    return { from, to, start, end: start + length, label, text: texts[text] };
  });
}

/**
 * With many rows, seeing more of them matters more than the names on their states.
 * @param {number} lanesInRow
 */
function laneHeight(lanesInRow) {
  if (rows.length > MANY_ROWS) return Math.max(7, Math.floor(16 / lanesInRow));
  return lanes.length > MANY_ROWS ? 14 : 18;
}

/**
 * A row's name without that of its process.
 * @param {string} name
 * @param {string} process
 */
export function withinProcess(name, process) {
  if (name === process) return "whole process";
  return name.startsWith(`${process} `) ? name.slice(process.length + 1) : name;
}

/**
 * Places the rows, and writes their names beside them.
 * @param {Row[]} first These go to the top, with room for their states' names.
 */
export function layOut(first) {
  const order = [...new Set([...first, ...rows])];
  const names = document.createDocumentFragment();
  let top = 0;
  /** @type {(className: string, text: string, height: number, title?: string) => HTMLElement} */
  const addName = (className, text, height, title) => {
    top += height;
    return names.appendChild(titled(styled(make("div", `cut ${className}`, text), { height: `${height}px` }), title));
  };
  headings.length = 0;
  order.forEach((row, at) => {
    const { name, process } = row;
    const isMoved = first.includes(row);
    const follows = order[at - 1]?.process === process && first.includes(order[at - 1]) === isMoved;
    const isAlone =
      [rows[row.row - 1], rows[row.row + 1]].every((other) => other?.process !== process) && name.startsWith(process);
    if (!follows && !isAlone) {
      headings.push(top);
      addName("process", process, HEADING_HEIGHT);
    }
    let bottom = top + ROW_PADDING;
    for (const lane of row.lanes) {
      lane.top = bottom;
      lane.height = lane.kind === "instants" ? INSTANTS_HEIGHT : isMoved ? 18 : laneHeight(row.lanes.length);
      bottom += lane.height;
    }
    row.top = top;
    row.height = Math.max(HEADING_HEIGHT, bottom + ROW_PADDING - top);
    const own = withinProcess(name, process);
    nameElements.set(row, addName(isAlone ? "first single" : "first", isAlone ? name : own, row.height, name));
    for (const graph of row.graphs) {
      Object.assign(graph, { top, height: GRAPH_HEIGHT });
      nameElements.set(graph, addName("counter", graph.name, GRAPH_HEIGHT));
    }
  });
  byId("names").replaceChildren(rows.length > 0 ? names : make("div", "quiet", "Nothing to draw"));
}

/**
 * The row of a location, or all those of a process.
 * @param {string | null} name
 */
export function rowsNamed(name) {
  const isMember = (/** @type {[string, number]} */ [member]) => member === name || member.startsWith(`${name} `);
  return rows.filter((row) => row.name === name || row.process === name || row.members.some(isMember));
}

/**
 * The name of the thread that has a row at some time.
 * @param {Row} row
 * @param {number} time
 */
export const nameAt = ({ name, members }, time) =>
  members[firstIndex(members, ([, start]) => start > time) - 1]?.[0] ?? name;

/**
 * The heights at which an arrow leaves and arrives.
 * @param {import("./data.js").Arrow} arrow
 */
export const arrowHeights = ({ from, to }) => [from, to].map((row) => rows[row].top + rows[row].height / 2);
