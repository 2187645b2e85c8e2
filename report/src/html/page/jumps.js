// Leads from a wait to what ended it, from a command to its launch, and from a launch to its command.

import { marksBetween, timeline, unpack, unpackJumps } from "./data.js";
import { byId, makeButton } from "./dom.js";
import { nameAt, rows } from "./layout.js";
import { ask } from "./server.js";
import { instant } from "./units.js";
import { focusOn, view } from "./view.js";

/** @import { Jump, Mark } from "./data.js" */
/** @import { Lane, Row } from "./layout.js" */

/**
 * The marks of each lane and the jumps that a row has in a stretch of time. A served page holds only what is in sight.
 * @param {Row} row
 * @param {number} begin
 * @param {number} end
 * @returns {Promise<{marks: Mark[][], jumps: Jump[]}>}
 */
async function contentsOf(row, begin, end) {
  if (!timeline.isServed) return { marks: row.lanes.map((lane) => lane.marks), jumps: row.jumps };
  /** @type {import("./data.js").Drawing | null} */
  const drawing = await ask({ view: { begin, end, grain: 0, rows: [row.row], jumps: true } });
  if (!drawing) return { marks: [], jumps: [] };
  const [{ lanes, jumps }] = drawing.rows;
  return { marks: lanes.map(({ marks }) => unpack(marks, drawing.texts)), jumps: unpackJumps(jumps, drawing.texts) };
}

/**
 * Gives a function that says where a click on a mark leads, if anywhere, by the time under the pointer.
 * @param {Lane} lane
 * @param {Mark} mark
 * @returns {Promise<(time: number) => Jump | undefined>}
 */
export async function jumpsFrom(lane, mark) {
  const markClass = timeline.labels[mark.label].class;
  const isCall = lane.kind === "states" && markClass !== "work";
  if (mark.count > 1 || !(isCall || lane.kind === "spans")) return () => undefined;
  const { jumps } = await contentsOf(rows[lane.row], mark.start, mark.end);
  const inside = jumps.filter(({ start, end }) => start >= mark.start && end <= mark.end);
  const release = inside.findLast(({ kind }) => kind === "release");
  if (isCall) return () => release ?? inside.find(({ kind }) => kind === "command");
  // The window may have cut the command's start off.
  const launch = jumps.findLast(({ kind, start, end }) => kind === "launch" && start <= mark.start && end >= mark.end);
  // The kernel of a collective waits until the last rank comes, and only the rest of it leads to its launch.
  return (time) => (release && time < release.time ? release : launch);
}

/** @param {Jump} jump */
const isInPage = ({ to, time }) => to >= 0 && time >= timeline.begin && time <= timeline.end;

/** @param {Jump} jump */
function sentenceOf({ kind, to, time }) {
  const who = to < 0 ? "a row that this page leaves out" : nameAt(rows[to], time);
  const what = { release: "The wait was ended by", launch: "Launched by", command: "Its command ran on" }[kind];
  return `${what} ${who}, at ${instant(time)}`;
}

/**
 * The lines of a tooltip.
 * @param {Jump} jump
 */
export function describeJump(jump) {
  return [sentenceOf(jump), jump.path && `in ${jump.path}`, isInPage(jump) ? "Click to go there" : ""];
}

/**
 * The launch call or the command at the far end of a jump.
 * @param {Jump} jump
 */
async function markAtEnd({ kind, to, time }) {
  const { marks } = await contentsOf(rows[to], time, time);
  const found = marks.flatMap((all, index) => {
    const lane = rows[to].lanes[index];
    const single = marksBetween(all, time, time).filter((mark) => mark.count === 1);
    const isIt = (/** @type {Mark} */ mark) =>
      kind === "command" ? lane.kind === "spans" && mark.start === time : lane.kind === "states";
    return single.filter(isIt).map((mark) => ({ lane, mark }));
  });
  return found.at(-1);
}

/** @param {Jump} jump */
export async function followJump(jump) {
  if (!isInPage(jump)) return;
  const target = jump.kind === "release" ? undefined : await markAtEnd(jump);
  view.remember();
  byId("jumped").replaceChildren(
    `${sentenceOf(jump)}. `,
    makeButton("Back", () => history.back()),
  );
  byId("jumped").hidden = false;
  if (target) focusOn([target.lane], target.mark.start, target.mark.end);
  else focusOn([rows[jump.to]], jump.kind === "release" ? Math.min(jump.start, jump.time) : jump.time, jump.time);
}
