// The map of waiting: a row for each rank or thread, and a column for each step.

import { themeColor } from "./colors.js";
import { byId, hideTip, make, showTip, styled, titled } from "./dom.js";
import { addFigure, colorScale } from "./figure.js";
import { rowsNamed, withinProcess } from "./layout.js";
import { duration, fromTo, plain } from "./units.js";
import { focusOn, view } from "./view.js";

/** @import { WaitColumn, WaitMap } from "./data.js" */

const MAP_HEIGHT = 320;
const NAME_HEIGHT = 16;
const MOVES = new Map([
  ["ArrowLeft", [0, -1]],
  ["ArrowRight", [0, 1]],
  ["ArrowUp", [-1, 0]],
  ["ArrowDown", [1, 0]],
]);

/** @param {WaitColumn} column */
function columnName({ steps, begin, end }) {
  if (!steps) return fromTo(begin, end);
  return `in ${steps[0] === steps[1] ? `step ${steps[0]}` : `steps ${steps[0]} to ${steps[1]}`}, ${fromTo(begin, end)}`;
}

/**
 * A pixel for each cell, which the style sheet stretches.
 * @param {WaitMap} map
 * @param {number} longest
 */
function paintCells({ rows, columns }, longest) {
  const canvas = Object.assign(make("canvas", ""), { width: columns.length, height: rows.length, tabIndex: 0 });
  const brush = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const [waited, unknown] = ["wait", "overhead"].map(themeColor);
  rows.forEach(({ waits }, row) =>
    waits.forEach((wait, column) => {
      Object.assign(brush, { fillStyle: wait === null ? unknown : waited, globalAlpha: (wait ?? longest) / longest });
      brush.fillRect(column, row, 1, 1);
    }),
  );
  canvas.setAttribute("aria-label", "Map of waiting; arrow keys choose a cell, and Enter shows it in the timeline");
  return canvas;
}

/**
 * @param {string} name
 * @param {{begin: number, end: number}} time
 */
function showRow(name, { begin, end }) {
  const found = rowsNamed(name);
  hideTip();
  view.remember();
  byId("jumped").textContent = `This file leaves out the row of ${name}; tracemill view has it.`;
  byId("jumped").hidden = found.length > 0;
  focusOn(found, begin, end);
}

/**
 * As many names as there is room for. Those of the late rows come first, and lead to those rows.
 * @param {WaitMap} map
 * @param {number} rowHeight
 */
function placeNames({ rows, columns }, rowHeight) {
  const stride = Math.ceil(NAME_HEIGHT / rowHeight);
  const late = [...rows.keys()].filter((row) => rows[row].isLate);
  /** @type {number[]} */
  const named = [];
  for (const row of [...late, ...rows.keys()]) {
    if (named.every((other) => Math.abs(other - row) >= stride)) named.push(row);
  }
  named.sort((a, b) => a - b);
  // The name that all rows share would crowd out what tells them apart.
  const process = rowsNamed(rows[0].name)[0]?.process ?? "";
  const isOneProcess = rows.every(({ name }) => name.startsWith(`${process} `));
  return named.map((row, at) => {
    const { name, isLate } = rows[row];
    const text = isOneProcess ? withinProcess(name, process) : name;
    const element = titled(make(isLate ? "button" : "div", isLate ? "cut late" : "cut", text), name);
    if (isLate)
      element.addEventListener("click", () =>
        showRow(name, { begin: columns[0].begin, end: columns[columns.length - 1].end }),
      );
    const gap = at === 0 ? row * rowHeight : (row - named[at - 1]) * rowHeight - NAME_HEIGHT;
    return styled(element, { marginTop: `${at === 0 ? gap + (rowHeight - NAME_HEIGHT) / 2 : gap}px` });
  });
}

/**
 * @param {WaitMap} map
 * @param {HTMLCanvasElement} canvas
 * @returns The outline of the cell that the keyboard has chosen.
 */
function connectCells({ rows, columns }, canvas) {
  const cursor = styled(make("div", "cursor"), { width: `${100 / columns.length}%`, height: `${100 / rows.length}%` });
  const cell = { row: 0, column: 0 };
  /** @type {(row: number, column: number) => void} */
  const choose = (row, column) => {
    cell.row = Math.max(0, Math.min(rows.length - 1, Math.floor(row)));
    cell.column = Math.max(0, Math.min(columns.length - 1, Math.floor(column)));
    const { left, top, width, height } = canvas.getBoundingClientRect();
    const clientX = left + ((cell.column + 0.5) * width) / columns.length;
    const clientY = top + ((cell.row + 0.5) * height) / rows.length;
    const { name, waits } = rows[cell.row];
    const wait = waits[cell.column];
    styled(cursor, { left: `${(100 * cell.column) / columns.length}%`, top: `${(100 * cell.row) / rows.length}%` });
    showTip({ clientX, clientY }, [
      name,
      wait === null ? "no data" : `waited ${duration(wait)}`,
      columnName(columns[cell.column]),
    ]);
  };
  const showInTimeline = () => showRow(rows[cell.row].name, columns[cell.column]);
  canvas.addEventListener("mousemove", ({ offsetX, offsetY }) => {
    choose((offsetY * rows.length) / canvas.clientHeight, (offsetX * columns.length) / canvas.clientWidth);
  });
  canvas.addEventListener("keydown", (event) => {
    const move = MOVES.get(event.key);
    if (move) choose(cell.row + move[0], cell.column + move[1]);
    else if (event.key === "Enter") showInTimeline();
    else return;
    event.preventDefault();
  });
  canvas.addEventListener("click", showInTimeline);
  canvas.addEventListener("mouseleave", hideTip);
  canvas.addEventListener("blur", hideTip);
  return cursor;
}

/** @param {WaitMap} map */
export function addWaitMap(map) {
  const { count, rows, columns, withinRanks } = map;
  const longest = Math.max(1, ...rows.map(({ waits }) => Math.max(...waits.map(Number))));
  const rowHeight = Math.max(2, Math.min(19, Math.floor(MAP_HEIGHT / rows.length)));
  const names = placeNames(map, rowHeight);
  const canvas = styled(paintCells(map, longest), { height: `${rows.length * rowHeight}px` });
  const cells = make("div", "cells", canvas, connectCells(map, canvas));

  const first = columns[0];
  const last = columns[columns.length - 1];
  const ends = first.steps
    ? [`step ${first.steps[0]}`, last.steps ? `step ${last.steps[1]}` : "after the last step"]
    : [duration(first.begin), duration(last.end)];
  const axis = make("div", "ends quiet", ...ends.map((text) => make("span", "", text)));
  const caption = [
    "A row with no colour, while the others wait, is the late one. Click a cell to see it in the timeline. ",
    rows.some(({ waits }) => waits.includes(null)) ? "Grey cells have no data. " : "",
    withinRanks > 0
      ? `This is waiting for other ranks; threads waited another ${duration(withinRanks)} within their own. `
      : "",
    colorScale(["0", "var(--band)"], [duration(longest), "var(--wait)"]),
  ];
  const note =
    count > rows.length &&
    `Summarised: ${rows.length} of ${plain(count)} rows, each the one among its neighbours that differs most from the mean.`;
  const title = first.steps ? "Waiting in each step" : "Waiting over time";
  addFigure(
    { id: "waiting", title, caption, note },
    make("div", "map", make("div", "", ...names), make("div", "", cells, axis)),
  );
}
