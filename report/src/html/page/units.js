// Numbers as people read them, in the units of the text tables.

const TIME_UNITS = ["ns", "µs", "ms", "s"];

/**
 * Three significant digits, in the largest unit that leaves a whole part.
 * @param {number} value
 * @param {number} step
 * @param {string[]} units
 */
function scaled(value, step, units) {
  let unit = 0;
  for (; Math.abs(value) >= step - 0.5 && unit + 1 < units.length; unit++) value /= step;
  const size = Math.abs(value);
  const decimals = (unit === 0 && Number.isInteger(value)) || size >= 99.95 ? 0 : size < 9.995 ? 2 : 1;
  return `${value.toFixed(decimals)} ${units[unit]}`;
}

/** @param {number} nanos */
export const duration = (nanos) => scaled(nanos, 1000, TIME_UNITS);

/** @param {number} share */
export const percent = (share) => `${(share * 100).toFixed(1)}%`;

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });

/** @param {number} value */
export const plain = (value) =>
  value !== 0 && (Math.abs(value) < 1e-3 || Math.abs(value) >= 1e15) ? value.toExponential(3) : WHOLE.format(value);

/**
 * @param {number} count
 * @param {string} one
 */
export const counted = (count, one, many = `${one}s`) => `${plain(count)} ${count === 1 ? one : many}`;

/**
 * A point in time, with the digits that tell it from one `step` away.
 * @param {number} nanos
 * @param {number} step
 * @param {number} largest The time whose unit it takes.
 */
export function instant(nanos, step = 1, largest = nanos) {
  const unit = Math.min(3, Math.floor(Math.log10(Math.max(1, largest)) / 3));
  const decimals = Math.max(0, 3 * unit - Math.floor(Math.log10(step)));
  return `${(nanos / 1000 ** unit).toFixed(decimals)} ${TIME_UNITS[unit]}`;
}

/**
 * A stretch of time, with the digits that tell its ends apart.
 * @param {number} begin
 * @param {number} end
 */
export function fromTo(begin, end) {
  const step = Math.max(1, (end - begin) / 100);
  return `from ${instant(begin, step, end)} to ${instant(end, step)}`;
}

/**
 * A value in the unit that its column's name gives.
 * @param {string} column
 * @param {import("./data.js").Cell} value
 */
export function inUnit(column, value) {
  if (typeof value !== "number") return value ?? (column === "path" ? "(unattributed)" : "–");
  if (/(^|_)(begin|start|end|since|queued|submit)_ns$/.test(column)) return instant(value);
  if (column.endsWith("_ns")) return duration(value);
  const size = scaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
  if (column.endsWith("bytes_per_s")) return `${size}/s`;
  if (column.endsWith("bytes")) return size;
  return /share$|^(load_balance|communication|parallel|serialisation|transfer)$/.test(column)
    ? percent(value)
    : plain(value);
}
