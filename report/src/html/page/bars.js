// How each thread and each GPU spent its time.

import { report } from "./data.js";
import { make, styled, swatch, titled, withTip } from "./dom.js";
import { addFigure } from "./figure.js";
import { duration, fromTo, percent, plain } from "./units.js";

/** @typedef {[name: string, color: string][]} Parts In the order of a bar's times. */

/** @type {Parts} */
const THREAD_PARTS = [
  ["not yet started", "var(--unstarted)"],
  ["work", "var(--work)"],
  ["overhead", "var(--overhead)"],
  ["wait", "var(--wait)"],
  ["idle, but not counted as waiting", "#f2b84b"],
  ["untraced", "#cc79a7"],
  ["ended", "var(--ended)"],
];

/** @type {Parts} */
const DEVICE_PARTS = [
  ["computing", "var(--work)"],
  ["only communicating", "#56b4e9"],
  ["only copying", "#44aa99"],
  ["idle: the host had not launched the next command", "var(--wait)"],
  ["idle: waiting for another GPU", "#cc79a7"],
  ["idle: a launched command had yet to start", "#f2b84b"],
  ["idle: the trace does not say why", "var(--overhead)"],
];

/**
 * The bars, and the key to those parts that any of them has.
 * @param {import("./data.js").Bars} data
 * @param {Parts} parts
 * @param {number} main The part whose share is written out.
 */
function drawBars({ bars }, parts, main) {
  const cells = bars.flatMap(({ name, times }) => {
    const whole = times.reduce((sum, time) => sum + time) || 1;
    const present = parts
      .map(([part, color], index) => ({ part, color, time: times[index] }))
      .filter(({ time }) => time > 0);
    const pieces = present.map(({ color, time }) =>
      styled(make("span", ""), { flexGrow: String((100 * time) / whole), background: color }),
    );
    const lines = present.map(({ part, time }) => `${part}: ${duration(time)} (${percent(time / whole)})`);
    const bar = withTip(make("div", "bar", ...pieces), () => [name, ...lines]);
    const share = `${percent(times[main] / whole)} ${parts[main][0]}`;
    return [titled(make("div", "cut", name)), bar, make("div", "quiet", share)];
  });
  const used = parts.filter((_, index) => bars.some(({ times }) => times[index] > 0));
  return {
    grid: make("div", "bars", ...cells),
    key: used.map(([part, color]) => make("span", "key", swatch(color), part)),
  };
}

/** @param {import("./data.js").Bars} threads */
export function addThreadTime(threads) {
  const { grid, key } = drawBars(threads, THREAD_PARTS, 1);
  const caption = [...key, `as shares of the verdict’s window, ${fromTo(...report.window)}`];
  const note =
    threads.count > threads.bars.length &&
    `Summarised: the ${threads.bars.length} of ${plain(threads.count)} threads and queues that worked most and least, the busiest first.`;
  addFigure({ id: "threads", title: "Time by thread", caption, note }, grid);
}

/** @param {import("./data.js").Bars} devices */
export function addDeviceTime(devices) {
  const { grid, key } = drawBars(devices, DEVICE_PARTS, 0);
  const caption = [...key, "from each GPU’s first command to its last"];
  const note =
    devices.count > devices.bars.length &&
    `Summarised: the ${devices.bars.length} of ${plain(devices.count)} GPUs that computed most and least, the busiest first.`;
  addFigure({ id: "devices", title: "Why each GPU was idle", caption, note }, grid);
}
