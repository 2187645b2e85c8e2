// A value for each pair of ranks or of commands.

import { make, styled, titled, withTip } from "./dom.js";
import { addFigure, blend, colorScale } from "./figure.js";
import { inUnit } from "./units.js";

/** @import { Matrix } from "./data.js" */

/** A matrix with more rows has no room for values in its cells. */
const ROOMY_MATRIX = 6;
const LIGHTEST = "var(--least)";
const HEAVIEST = "var(--most)";

/**
 * The empty grid, its cells by row and column, and the key to its numbers.
 * @param {string[]} names
 */
function makeGrid(names) {
  const isDense = names.length > ROOMY_MATRIX;
  // Names cannot head narrow columns, so rows and columns are numbered.
  const isNumbered = names.some((name) => !/^[\d–]+$/.test(name));
  const side = isDense ? Math.max(7, Math.min(28, Math.floor(440 / names.length))) : 28;
  const stride = isNumbered ? 1 : Math.ceil(14 / side);
  const grid = styled(make("div", isDense ? "matrix dense" : "matrix"), {
    gridTemplateColumns: `max-content repeat(${names.length}, ${isDense ? `${side}px` : "minmax(56px, 110px)"})`,
    gridTemplateRows: `22px repeat(${names.length}, ${side}px)`,
    lineHeight: `${side}px`,
  });
  const heads = names.map((name, index) => (isNumbered ? `${index + 1}` : name.split("–")[0]));
  const headStride = isNumbered ? 1 : Math.ceil((8 * heads[heads.length - 1].length) / side);
  grid.append(make("div", ""), ...heads.map((head, index) => make("div", "top", index % headStride ? "" : head)));
  const boxes = names.map((name, row) => {
    const line = names.map(() => make("div", "cell cut"));
    grid.append(titled(make("div", "rank", row % stride ? "" : heads[row]), name), ...line);
    return line;
  });
  const key = isNumbered ? [make("ol", "names", ...names.map((name) => make("li", "", name)))] : [];
  return { grid, boxes, key };
}

/**
 * @param {{id: string, title: string, text: string}} about
 * @param {Matrix} matrix
 * @param {(row: string, column: string) => string} pairName
 */
export function addMatrix({ id, title, text }, { names, unit, cells, note }, pairName) {
  const { grid, boxes, key } = makeGrid(names);
  const heaviest = Math.max(1, ...cells.map((cell) => cell[2]));
  for (const [row, column, weight, value, detail] of cells) {
    const box = styled(boxes[row][column], { background: blend(LIGHTEST, HEAVIEST, weight / heaviest) });
    box.classList.add("filled");
    box.textContent = names.length > ROOMY_MATRIX ? "" : value;
    withTip(box, () => [pairName(names[row], names[column]), `${value}, ${detail}`]);
  }
  const scale = colorScale([inUnit(unit, 0), LIGHTEST], [inUnit(unit, heaviest), HEAVIEST]);
  addFigure({ id, title, caption: [`${text} `, scale], note }, grid, ...key);
}
