// Every table, sortable by any column. One is built when it is first opened.

import { report } from "./data.js";
import { byId, make } from "./dom.js";
import { counted, inUnit, plain } from "./units.js";

/** @import { Cell, Table } from "./data.js" */

const OPEN_AT_FIRST = ["anomalies", "causes", "states", "commands", "timers"];

/** A longer text is given room to wrap in, and a shorter one keeps to its line. */
const LONG_TEXT = 60;
const INDENT_PIXELS = 14;
const collator = new Intl.Collator("en", { numeric: true });

/** @typedef {{row: Cell[], element: HTMLElement, children: Line[]}} Line */

/** @param {string | number} cell Its addresses become numbers that the collator knows. */
const sortText = (cell) => String(cell).replace(/0x[0-9a-f]+/gi, (address) => BigInt(address).toString());

/**
 * What is unknown comes last in either direction.
 * @param {Cell} a
 * @param {Cell} b
 * @param {number} direction
 */
function compareCells(a, b, direction) {
  if (a === null || b === null) return Number(a === null) - Number(b === null);
  if (typeof a === "number" && typeof b === "number") return direction * (a - b);
  return direction * collator.compare(sortText(a), sortText(b));
}

/**
 * In a tree only siblings change places.
 * @param {Line[]} lines
 * @param {(a: Line, b: Line) => number} compare
 * @returns {HTMLElement[]}
 */
function inOrder(lines, compare) {
  return lines.sort(compare).flatMap((line) => [line.element, ...inOrder(line.children, compare)]);
}

/** @param {Table} table */
function buildTable({ title, columns, rows, depth }) {
  const shown = [...columns.keys()].filter((column) => column !== depth && rows.some((row) => row[column] !== null));
  const classes = columns.map((_, column) => (rows.some((row) => typeof row[column] === "number") ? "number" : ""));
  /** @type {Line[][]} The lines that have no parent, and then the children of each latest ancestor. */
  const levels = [[]];
  for (const row of rows) {
    const cells = shown.map((column) => {
      const text = inUnit(columns[column], row[column]);
      const cell = make("td", classes[column] || (text.length > LONG_TEXT ? "long" : ""), text);
      return Object.assign(cell, { title: classes[column] ? String(row[column] ?? "") : "" });
    });
    const level = depth === null ? 0 : Math.min(Number(row[depth]), levels.length - 1);
    if (cells.length > 0 && level > 0) cells[0].style.paddingLeft = `${10 + level * INDENT_PIXELS}px`;
    const line = { row, element: make("tr", "", ...cells), children: [] };
    levels[level].push(line);
    levels.splice(level + 1, Infinity, line.children);
  }
  const body = make("tbody", "", ...inOrder(levels[0], () => 0));
  const heads = shown.map((column) => {
    const name = columns[column].replace(/_ns$/, "").replaceAll("_", " ");
    const head = make("th", classes[column], make("button", "", name));
    head.addEventListener("click", () => {
      const descends = head.ariaSort ? head.ariaSort === "ascending" : classes[column] === "number";
      heads.forEach((other) => (other.ariaSort = null));
      head.ariaSort = descends ? "descending" : "ascending";
      body.replaceChildren(
        ...inOrder(levels[0], (a, b) => compareCells(a.row[column], b.row[column], descends ? -1 : 1)),
      );
    });
    return head;
  });
  const sheet = make("div", "sheet", make("table", "", make("thead", "", make("tr", "", ...heads)), body));
  return Object.assign(sheet, { tabIndex: 0, role: "region", ariaLabel: title });
}

export function addTables() {
  for (const table of report.tables) {
    const { name, title, count, rows, depth } = table;
    const which = depth === null ? "the first, and the extremes of each column" : "the largest";
    const size =
      rows.length < count
        ? `${plain(rows.length)} of ${plain(count)} rows: ${which}; --stats=${name} --csv gives them all`
        : `${name}, ${counted(count, "row")}`;
    const details = make("details", "", make("summary", "", title, make("span", "quiet", size)));
    details.addEventListener("toggle", () => details.append(buildTable(table)), { once: true });
    byId("tables").append(Object.assign(details, { id: `table-${name}`, open: OPEN_AT_FIRST.includes(name) }));
  }
}
