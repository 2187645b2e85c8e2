// The pictures that the run has data for.

import { report } from "./data.js";
import { byId, cssColor, inkOn, make, styled, swatch, withTip } from "./dom.js";
import { counted, duration, percent, plain } from "./units.js";

const FRAME_HEIGHT = 20;
/** A matrix with more rows has no room for values in its cells. */
const ROOMY_MATRIX = 10;

/**
 * @param {string} id
 * @param {string} title
 * @param {(Node | string)[]} caption
 * @param {string | null} note
 * @param {HTMLElement} content
 */
function addPicture(id, title, caption, note, content) {
  const notes = note ? [make("p", "notice", note)] : [];
  const section = make("section", "", make("h2", "", title), make("p", "quiet", ...caption), ...notes, content);
  byId("pictures").append(Object.assign(section, { id }));
}

/** @param {NonNullable<typeof report.threads>} threads */
function addThreadTime({ count, bars, window: [begin, end] }) {
  const parts = ["work", "overhead", "wait"];
  const whole = end - begin || 1;
  const cells = bars.flatMap(([name, ...times]) => {
    const pieces = parts.map((part, index) =>
      styled(make("span", ""), { width: percent(times[index] / whole), background: `var(--${part})` }),
    );
    const lines = parts.map((part, index) => `${part}: ${duration(times[index])} (${percent(times[index] / whole)})`);
    const bar = withTip(make("div", "bar", ...pieces), () => [name, ...lines]);
    return [make("div", "cut", name), bar, make("div", "quiet", `${percent(times[0] / whole)} work`)];
  });
  const key = [
    ...parts.map((part) => make("span", "key", swatch(`var(--${part})`), part)),
    `as shares of the verdict’s window, from ${duration(begin)} to ${duration(end)}`,
  ];
  const note = `Summarised: the ${bars.length} of ${plain(count)} threads that worked most and least, the busiest first.`;
  addPicture("threads", "Time by thread", key, count > bars.length ? note : null, make("div", "bars", ...cells));
}

/** @param {NonNullable<typeof report.flame>} flame */
function addFlame({ count, frames }) {
  // A frame follows its parent, and starts where the last of its siblings ended.
  const edges = [0];
  const placed = frames.map(([name, color, depth, calls, total, own]) => {
    const left = edges[depth];
    [edges[depth], edges[depth + 1]] = [left + total, left];
    return { name, color, depth, calls, total, own, left };
  });
  const whole = { depth: 0, left: 0, total: edges[0] || 1 };
  const graph = make("div", "frames");
  /** @param {typeof whole} root */
  const draw = (root) => {
    /** @param {number} time */
    const place = (time) => Math.max(0, Math.min(100, (100 * (time - root.left)) / root.total));
    const shown = placed.filter((frame) => place(frame.left + frame.total) - place(frame.left) >= 0.05);
    const boxes = shown.map((frame) => {
      const [left, right] = [place(frame.left), place(frame.left + frame.total)];
      const box = styled(make("div", "cut", right - left > 2 ? frame.name : ""), {
        left: `${left}%`,
        width: `${right - left}%`,
        top: `${frame.depth * FRAME_HEIGHT}px`,
        background: cssColor(frame.color),
        color: inkOn(frame.color),
      });
      box.addEventListener("click", () => draw(frame === root ? whole : frame));
      const total = `${duration(frame.total)} in all (${percent(frame.total / whole.total)})`;
      return withTip(box, () => [frame.name, total, `${duration(frame.own)} in itself`, counted(frame.calls, "call")]);
    });
    graph.replaceChildren(...boxes);
    graph.style.height = `${(1 + Math.max(0, ...shown.map((frame) => frame.depth))) * FRAME_HEIGHT}px`;
  };
  draw(whole);
  const note =
    count > frames.length ? `Summarised: the longest ${plain(frames.length)} of ${plain(count)} paths.` : null;
  addPicture(
    "flame",
    "Call tree",
    ["Time summed over all threads. Click a call to widen it, and again to go back."],
    note,
    graph,
  );
}

/**
 * @param {import("./data.js").Matrix} matrix
 * @param {(row: string, column: string) => string} pairName
 */
function drawMatrix({ names, cells }, pairName) {
  const isDense = names.length > ROOMY_MATRIX;
  const side = isDense ? Math.max(7, Math.floor(440 / names.length)) : 28;
  const stride = Math.ceil(14 / side);
  const grid = styled(make("div", isDense ? "matrix dense" : "matrix"), {
    gridTemplateColumns: `fit-content(30%) repeat(${names.length}, ${isDense ? `${side}px` : "minmax(56px, 130px)"})`,
    gridTemplateRows: `22px repeat(${names.length}, ${side}px)`,
    lineHeight: `${side}px`,
  });
  // Long names cannot head narrow columns, so rows and columns are numbered.
  const isNumbered = isDense && names.some((name) => !/^[\d–]+$/.test(name));
  const heads = names.map((name, index) => (isNumbered ? `${index + 1}` : isDense ? name.split("–")[0] : name));
  const headStride = isNumbered ? 1 : stride * (isDense ? 2 : 1);
  grid.append(make("div", ""), ...heads.map((head, index) => make("div", "top cut", index % headStride ? "" : head)));
  const boxes = names.map((name, row) => {
    const line = names.map(() => make("div", "cell cut"));
    grid.append(
      make(
        "div",
        isNumbered || !isDense ? "side cut" : "side",
        row % stride ? "" : isNumbered ? `${name} · ${row + 1}` : heads[row],
      ),
      ...line,
    );
    return line;
  });
  const heaviest = Math.max(1, ...cells.map((cell) => cell[2]));
  for (const [row, column, weight, value, detail] of cells) {
    const strength = 0.15 + (0.85 * weight) / heaviest;
    const background = `rgb(0 114 178 / ${strength})`;
    const box = styled(boxes[row][column], { background, color: strength > 0.7 ? "#fff" : "" });
    box.textContent = isDense ? "" : value;
    withTip(box, () => [pairName(names[row], names[column]), `${value}, ${detail}`]);
  }
  return grid;
}

export function addPictures() {
  const { threads, flame, messages, overlaps } = report;
  if (threads) addThreadTime(threads);
  if (flame) addFlame(flame);
  if (messages) {
    const grid = drawMatrix(messages, (from, to) => `From rank ${from} to rank ${to}`);
    addPicture("messages", "Messages", ["Bytes from each row's rank to each column's."], messages.note, grid);
  }
  if (overlaps) {
    const grid = drawMatrix(overlaps, (a, b) => `${a} and ${b}`);
    addPicture("overlaps", "Command overlaps", ["How long two commands ran at the same time."], overlaps.note, grid);
  }
}
