// What the pictures under the timeline share.

import { byId, make, styled } from "./dom.js";

/**
 * @param {{id: string, title: string, caption: (Node | string)[], note?: string | null | false}} about
 * @param {HTMLElement[]} content
 */
export function addFigure({ id, title, caption, note }, ...content) {
  const notes = note ? [make("p", "notice", note)] : [];
  const section = make("section", "", make("h2", "", title), make("p", "quiet", ...caption), ...notes, ...content);
  byId("pictures").append(Object.assign(section, { id }));
}

/**
 * What the colours of a picture mean.
 * @param {[value: string, color: string]} least
 * @param {[value: string, color: string]} most
 */
export function colorScale([least, from], [most, to]) {
  const ramp = styled(make("span", "ramp"), { background: `linear-gradient(to right, ${from}, ${to})` });
  return make("span", "scale", least, ramp, most);
}

/**
 * A colour on such a scale.
 * @param {string} from
 * @param {string} to
 * @param {number} share
 */
export const blend = (from, to, share) => `color-mix(in srgb, ${to} ${(100 * share).toFixed(1)}%, ${from})`;
