// How many cores were idle, over time.

import { make, styled, withTip } from "./dom.js";
import { addFigure } from "./figure.js";
import { counted, duration, fromTo } from "./units.js";
import { focusOn, view } from "./view.js";

/** @param {import("./data.js").IdleCores} idleCores */
export function addIdleCores({ cores, stretches }) {
  const columns = stretches.map(([begin, end, idle]) => {
    const mean = idle / (end - begin || 1);
    const filled = styled(make("span", ""), { height: `${(100 * mean) / cores}%` });
    const column = styled(make("div", "", filled), {
      flexGrow: String((end - begin) / (stretches[0][1] - stretches[0][0] || 1)),
    });
    column.addEventListener("click", () => {
      view.remember();
      focusOn([], begin, end);
    });
    return withTip(column, () => [
      `${mean.toFixed(2)} of ${cores} idle`,
      `${duration(idle)} in all`,
      fromTo(begin, end),
    ]);
  });
  const ends = [stretches[0][0], stretches[stretches.length - 1][1]].map((time) => make("span", "", duration(time)));
  const caption = [
    `The full height is all the ${counted(cores, "core")} that the run uses. Click to see a moment in the timeline.`,
  ];
  addFigure(
    { id: "idle", title: "Idle cores", caption },
    make("div", "columns", ...columns),
    make("div", "ends quiet", ...ends),
  );
}
