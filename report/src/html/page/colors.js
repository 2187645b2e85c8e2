// Colours, as the numbers 0xRRGGBB that states have.

const NO_COLOR = 0x808890;

/** @param {number | null} color */
export const cssColor = (color) => `#${(color ?? NO_COLOR).toString(16).padStart(6, "0")}`;

/** @param {number} color */
const channels = (color) => [color >> 16, (color >> 8) & 255, color & 255];

/** @param {number} color */
function isLight(color) {
  const [red, green, blue] = channels(color);
  return 0.299 * red + 0.587 * green + 0.114 * blue > 135;
}

/**
 * Black or white, whichever reads better on this colour.
 * @param {number | null} color
 */
export const inkOn = (color) => (isLight(color ?? NO_COLOR) ? "#10141a" : "#fff");

/**
 * A child's own colour, or a shade of it where its parent is drawn in the same.
 * @param {number | null} color
 * @param {number | undefined} parent
 */
export function apartFrom(color, parent) {
  const own = color ?? NO_COLOR;
  if (own !== parent) return own;
  const target = isLight(own) ? 0 : 255;
  return channels(own).reduce((shade, channel) => (shade << 8) | Math.round(channel + 0.35 * (target - channel)), 0);
}

/** @param {string} name */
export const themeColor = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
