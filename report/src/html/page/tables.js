// Every table, sortable by any column. One is built when it is first opened.

import { report } from "./data.js";
import { byId, make } from "./dom.js";
import { counted, inUnit, plain } from "./units.js";

/** @import { Cell, Table } from "./data.js" */

const OPEN_AT_FIRST = ["anomalies", "states", "commands", "timers"];

/**
 * What is unknown comes last in either direction.
 * @param {Cell} a
 * @param {Cell} b
 * @param {number} direction
 */
function compareCells(a, b, direction) {
  if (a === null || b === null) return Number(a === null) - Number(b === null);
  if (typeof a === "number" && typeof b === "number") return direction * (a - b);
  return direction * String(a).localeCompare(String(b), "en", { numeric: true });
}

/** @param {Table} table */
function buildTable({ columns, rows }) {
  const shown = columns.map((_, column) => column).filter((column) => rows.some((row) => row[column] !== null));
  const classes = columns.map((_, column) => (rows.some((row) => typeof row[column] === "number") ? "number" : ""));
  const lines = rows.map((row) => {
    const cells = shown.map((column) => {
      const cell = make("td", classes[column], inUnit(columns[column], row[column]));
      return Object.assign(cell, { title: classes[column] ? String(row[column] ?? "") : "" });
    });
    return { row, element: make("tr", "", ...cells) };
  });
  const body = make("tbody", "", ...lines.map((line) => line.element));
  const heads = shown.map((column) => {
    const head = make(
      "th",
      classes[column],
      make("button", "", columns[column].replace(/_ns$/, "").replaceAll("_", " ")),
    );
    head.addEventListener("click", () => {
      const descends = head.ariaSort ? head.ariaSort === "ascending" : classes[column] === "number";
      heads.forEach((other) => (other.ariaSort = null));
      head.ariaSort = descends ? "descending" : "ascending";
      lines.sort((a, b) => compareCells(a.row[column], b.row[column], descends ? -1 : 1));
      body.replaceChildren(...lines.map((line) => line.element));
    });
    return head;
  });
  return make("div", "sheet", make("table", "", make("thead", "", make("tr", "", ...heads)), body));
}

export function addTables() {
  for (const table of report.tables) {
    const { name, title, count, rows } = table;
    const size =
      rows.length < count
        ? `the top ${plain(rows.length)} of ${plain(count)} rows; --stats=${name} --csv gives them all`
        : `${name}, ${counted(count, "row")}`;
    const details = make("details", "", make("summary", "", title, make("span", "quiet", size)));
    details.addEventListener("toggle", () => details.append(buildTable(table)), { once: true });
    byId("tables").append(Object.assign(details, { id: `table-${name}`, open: OPEN_AT_FIRST.includes(name) }));
  }
}
