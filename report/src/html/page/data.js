// What tracemill puts in the page. Times are nanoseconds from the start of the run.

/**
 * @typedef {object} Timeline
 * @property {number} begin
 * @property {number} end
 * @property {number} slice What is shorter may be merged with its like; 0 if nothing is.
 * @property {number} counterSlice
 * @property {number} rowCount The counts are those of the run, of which the page may hold fewer.
 * @property {number} arrowCount
 * @property {number} counterCount
 * @property {boolean} lacksDetails
 * @property {Label[]} labels The first stands for all that a crowded slice does not name.
 * @property {string[]} texts
 * @property {Row[]} rows
 * @property {Arrow[]} arrows
 *
 * @typedef {{name: string, class: string, color: number | null, source: string, count: number}} Label
 * @typedef {{name: string, process: string, lanes: PackedLane[], counters: Counter[], path: [number, number][]}} Row
 *   `path` has the begin and the end of each of its stretches of the critical path.
 * @typedef {{kind: "states" | "spans" | "instants", marks: string}} PackedLane
 * @typedef {{name: string, unit: string, levels: [start: number, least: number, most: number, last: number][]}} Counter
 * @typedef {[from: number, to: number, start: number, duration: number, text: number]} Arrow
 */

/**
 * @typedef {object} Report
 * @property {string} title
 * @property {string} command
 * @property {{overview: string[], causes: Cause[], remarks: string[], trust: string}} verdict
 * @property {{count: number, window: number[], bars: [name: string, work: number, overhead: number, wait: number][]} | null} threads
 * @property {{count: number, frames: Frame[]} | null} flame
 * @property {Matrix | null} messages
 * @property {Matrix | null} overlaps
 * @property {Table[]} tables
 *
 * @typedef {{text: string, location: string, begin: number, end: number}} Cause
 * @typedef {[name: string, color: number, depth: number, count: number, total: number, self: number]} Frame
 * @typedef {[row: number, column: number, weight: number, value: string, detail: string]} MatrixCell
 * @typedef {{names: string[], cells: MatrixCell[], note: string | null}} Matrix
 * @typedef {string | number | null} Cell
 * @typedef {{name: string, title: string, columns: string[], count: number, rows: Cell[][]}} Table
 */

/**
 * One state, span or instant; or `count` of them, which took `busy` between `start` and `end`.
 * `reach` is the latest end so far in its lane.
 * @typedef {{start: number, end: number, reach: number, label: number, count: number, busy: number, text: number}} Mark
 */

/** @param {string} id */
const embedded = (id) => JSON.parse(document.getElementById(id)?.textContent ?? "");

/** @type {Report} */
export const report = embedded("report-data");
/** @type {Timeline} */
export const timeline = embedded("timeline-data");

/**
 * Five numbers to a mark: the time since the last start, the length, the label, the count, and
 * then the text of a single one or the busy time of several.
 * @param {PackedLane} packed
 * @returns {Mark[]}
 */
export function unpack(packed) {
  /** @type {number[]} */
  const numbers = JSON.parse(`[${packed.marks}]`);
  const marks = [];
  for (let at = 0, start = 0, reach = 0; at < numbers.length; at += 5) {
    start += numbers[at];
    const end = start + numbers[at + 1];
    const count = numbers[at + 3];
    const extra = numbers[at + 4];
    reach = Math.max(reach, end);
    marks.push({
      start,
      end,
      reach,
      label: numbers[at + 2],
      count,
      busy: count > 1 ? extra : end - start,
      text: count > 1 ? 0 : extra,
    });
  }
  return marks;
}

/**
 * The index of the first item that passes a test which all later ones pass too.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => boolean} passes
 */
export function firstIndex(items, passes) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (passes(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

/**
 * @param {Mark[]} marks
 * @param {number} begin
 * @param {number} end
 */
export function marksBetween(marks, begin, end) {
  const first = firstIndex(marks, (mark) => mark.reach >= begin);
  const last = firstIndex(marks, (mark) => mark.start > end);
  return marks.slice(first, last).filter((mark) => mark.end >= begin);
}
