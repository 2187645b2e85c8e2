// What tracemill puts in the page. Times are nanoseconds from the start of the run.

/**
 * What is drawn. A file has one for the whole run, and a served page asks for one for each view.
 * @typedef {object} Drawing
 * @property {number} slice What is shorter may be merged with its like; 0 if nothing is.
 * @property {number} counterSlice
 * @property {string[]} texts
 * @property {PackedRow[]} rows
 * @property {[from: number, to: number, start: number, duration: number, label: number, text: number][]} arrows
 *
 * @typedef {object} Outline
 * @property {number} begin
 * @property {number} end
 * @property {boolean} isServed
 * @property {Label[]} labels The first stands for all that a crowded slice does not name.
 * @property {RowNames[]} names
 * @property {number} [rowCount] These six tell what a file leaves out.
 * @property {string[]} [absentRows]
 * @property {number} [counterCount]
 * @property {boolean} [lacksLabels]
 * @property {boolean} [lacksDetails]
 * @property {boolean} [lacksJumps]
 *
 * @typedef {Drawing & Outline} Timeline
 * @typedef {object} Label
 * @property {string} name
 * @property {string | null} wholeName If the name is shortened.
 * @property {string} class
 * @property {string} callers Of a sampled function.
 * @property {number | null} color
 * @property {string} source
 * @property {number} count These two are of the whole run, of which the page may hold less.
 * @property {number} busy
 *
 * @typedef {{name: string, process: string, members: [name: string, start: number][]}} RowNames
 *   A row has members if several short-lived threads share it.
 * @typedef {{lanes: PackedLane[], counters: Counter[], path: string, jumps: string}} PackedRow
 *   `path` has its stretches of the critical path, as marks.
 * @typedef {{kind: "states" | "functions" | "spans" | "instants", marks: string}} PackedLane
 * @typedef {{name: string, unit: string, levels: [start: number, least: number, most: number, last: number][]}} Counter
 */

/**
 * @typedef {object} Report
 * @property {string} title
 * @property {string} arguments Those that read the same run in the same way.
 * @property {number} duration Of the whole run.
 * @property {[begin: number, end: number]} window What the verdict covers.
 * @property {{overview: string[], causes: Cause[], remarks: string[], trust: string}} verdict
 * @property {WaitMap | null} waiting
 * @property {IdleCores | null} idleCores
 * @property {Bars | null} threads
 * @property {Bars | null} devices
 * @property {Flame | null} flame
 * @property {Lines | null} lines
 * @property {Source[][] | null} sources For each function of `lines`, if the user asked for them.
 * @property {Matrix | null} messages
 * @property {Matrix | null} overlaps
 * @property {Table[]} tables
 *
 * @typedef {{late: string, waiter: string | null, name: string | null, depth: number, begin: number, end: number}} Occurrence
 *   `name` is that of the cause's function, and `depth` that of its call path.
 * @typedef {{heading: string, details: string, worst: Occurrence | null}} Cause
 * @typedef {{steps: [first: number, last: number] | null, begin: number, end: number}} WaitColumn
 * @typedef {{name: string, waits: (number | null)[], isLate: boolean}} WaitRow
 * @typedef {{count: number, rows: WaitRow[], columns: WaitColumn[], withinRanks: number, isMinor: boolean}} WaitMap
 * @typedef {{cores: number, stretches: [begin: number, end: number, idle: number][]}} IdleCores
 * @typedef {{count: number, frames: PackedFrame[], elsewhere: number}} Flame
 *   `elsewhere` is the waiting whose cause is on no thread's call path.
 * @typedef {{count: number, bars: {name: string, times: number[]}[]}} Bars
 * @typedef {[name: string, color: number | null, depth: number, total: number, self: number, samples: number,
 *   source: string | null, cost: number]} PackedFrame
 * @typedef {{count: number, functions: SampledFunction[]}} Lines
 * @typedef {{name: string, time: number, count: number, lines: SampledLine[]}} SampledFunction
 * @typedef {[file: string, number: number, time: number, samples: number]} SampledLine
 * @typedef {[first: number, text: string[]]} Source
 * @typedef {[row: number, column: number, weight: number, value: string, detail: string]} MatrixCell
 * @typedef {{names: string[], unit: string, cells: MatrixCell[], note: string | null}} Matrix
 * @typedef {string | number | null} Cell
 * @typedef {{name: string, title: string, columns: string[], count: number, depth: number | null, rows: Cell[][]}} Table
 *   In a tree, `depth` is the column that indents the first.
 */

/**
 * One state, span, sampled function or instant; or `count` of them, which took `busy` between `start` and `end`.
 * `reach` is the latest end so far in its lane.
 * @typedef {{start: number, end: number, reach: number, label: number, count: number, busy: number, text: string}} Mark
 * @typedef {{from: number, to: number, start: number, end: number, label: number, text: string}} Arrow
 * @typedef {{kind: "release" | "launch" | "command", start: number, end: number, to: number, time: number, path: string}} Jump
 *   It leads from a stretch of its row to an instant on the row `to`, which is -1 if the page lacks it.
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
 * @param {string} packed
 * @param {string[]} texts
 * @returns {Mark[]}
 */
export function unpack(packed, texts) {
  /** @type {number[]} */
  const numbers = JSON.parse(`[${packed}]`);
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
      text: count > 1 ? "" : texts[extra],
    });
  }
  return marks;
}

/**
 * Six numbers to a jump: the time since the last start, the length, the kind, the row, the time there from the start, and a text.
 * @param {string} packed
 * @param {string[]} texts
 * @returns {Jump[]}
 */
export function unpackJumps(packed, texts) {
  const kinds = /** @type {const} */ (["release", "launch", "command"]);
  /** @type {number[]} */
  const numbers = JSON.parse(`[${packed}]`);
  const jumps = [];
  for (let at = 0, start = 0; at < numbers.length; at += 6) {
    const [gap, length, kind, to, ahead, text] = numbers.slice(at, at + 6);
    start += gap;
    jumps.push({ kind: kinds[kind], start, end: start + length, to, time: start + ahead, path: texts[text] });
  }
  return jumps;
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

/** The timeline is a window that begins after the run does, and one that ends before it. */
export const isCut = { before: timeline.begin > 0, after: timeline.end < report.duration };

/**
 * At which ends the window has cut a mark.
 * @param {Mark} mark
 */
export const cutEnds = (mark) => ({
  before: isCut.before && mark.start === timeline.begin,
  after: isCut.after && mark.end === timeline.end,
});
