// The lines of one function at a time, with its source if the page was made with that.

import { make, styled } from "./dom.js";
import { addFigure } from "./figure.js";
import { duration, percent, plain } from "./units.js";

/** @import { Lines, SampledFunction, Source } from "./data.js" */

/** @typedef {{file: string, number: number, time?: number, samples?: number, text?: string}} SourceLine */

const functionChoice = Object.assign(make("select", ""), { id: "function", ariaLabel: "Function" });

/**
 * Shows the lines of the function with this name, if it has any.
 * @param {string} name It may have a parameter list.
 */
export function showLinesOf(name) {
  const option = [...functionChoice.options].find(({ value }) => name === value || name.startsWith(`${value}(`));
  if (!option) return;
  option.selected = true;
  functionChoice.dispatchEvent(new Event("change"));
}

/**
 * In the order of the source, with the lines around each sampled one.
 * @param {SampledFunction} sampled
 * @param {Source[]} sources
 */
function sourceLines(sampled, sources) {
  /** @type {Map<string, SourceLine>} */
  const lines = new Map();
  /** @param {SourceLine} line */
  const add = (line) =>
    lines.set(`${line.file}:${line.number}`, { ...lines.get(`${line.file}:${line.number}`), ...line });
  sampled.lines.forEach(([file, number, time, samples], index) => {
    add({ file, number, time, samples });
    const [first, texts] = sources[index] ?? [0, []];
    texts.forEach((text, offset) => add({ file, number: first + offset, text }));
  });
  return [...lines.values()].sort((a, b) => a.file.localeCompare(b.file) || a.number - b.number);
}

/**
 * @param {SourceLine} line
 * @param {number} whole
 */
function lineRow({ file, number, time, samples, text }, whole) {
  const share = (time ?? 0) / (whole || 1);
  const figures = time === undefined ? ["", "", ""] : [duration(time), plain(samples ?? 0), percent(share)];
  const bar = styled(make("span", "heat"), { width: `${100 * share}%` });
  const cells = figures.map((figure) => make("td", "number", figure));
  return make(
    "tr",
    "",
    make("td", "", `${file}:${number}`),
    ...cells,
    make("td", "heats", bar),
    make("td", "code", text ?? ""),
  );
}

/**
 * @param {Lines} lines
 * @param {Source[][] | null} sources
 */
export function addLines({ count, functions }, sources) {
  for (const { name, time } of functions) {
    functionChoice.append(Object.assign(make("option", "", `${name}: ${duration(time)}`), { value: name }));
  }
  const heads = ["line", "time", "samples", "share", "", ""];
  const head = make("tr", "", ...heads.map((name, column) => make("th", column > 0 ? "number" : "", name)));
  const body = make("tbody", "");
  const leftOut = make("p", "quiet");
  const draw = () => {
    const sampled = functions[functionChoice.selectedIndex];
    const lines = sourceLines(sampled, sources?.[functionChoice.selectedIndex] ?? []);
    body.replaceChildren(...lines.map((line) => lineRow(line, sampled.time)));
    const notes = [
      sampled.count > sampled.lines.length &&
        `These are the longest ${sampled.lines.length} of its ${plain(sampled.count)} lines.`,
      sources && lines.every((line) => line.text === undefined) && "Its source could not be read, or did not fit.",
    ];
    leftOut.textContent = notes.filter(Boolean).join(" ");
  };
  functionChoice.addEventListener("change", draw);
  draw();
  const caption = [
    "Where in a function the samples fell. Choose one here, or in the flame graph. ",
    sources
      ? "The source is as it was when this page was made."
      : "To see the source too, make the page with --source.",
  ];
  const note =
    count > functions.length && `Summarised: the longest ${plain(functions.length)} of ${plain(count)} functions.`;
  const sheet = make("div", "sheet", make("table", "", make("thead", "", head), body));
  addFigure({ id: "lines", title: "Lines", caption, note }, functionChoice, sheet, leftOut);
}
