// Elements and the tooltip. Text only ever enters the page as text nodes.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const inputById = (id) => /** @type {HTMLInputElement} */ (byId(id));

/**
 * @template {HTMLElement} Styled
 * @param {Styled} element
 * @param {Partial<CSSStyleDeclaration>} style
 */
export function styled(element, style) {
  Object.assign(element.style, style);
  return element;
}

/** @param {number | null} color */
export const cssColor = (color) => (color === null ? "#808890" : `#${color.toString(16).padStart(6, "0")}`);

/**
 * Black or white, whichever reads better on this colour.
 * @param {number | null} color
 */
export function inkOn(color) {
  const rgb = color ?? 0;
  return 0.299 * (rgb >> 16) + 0.587 * ((rgb >> 8) & 255) + 0.114 * (rgb & 255) > 135 ? "#10141a" : "#fff";
}

/** @param {string} background */
export const swatch = (background) => styled(make("span", "swatch"), { background });

/**
 * Shows lines beside the pointer. With none, hides the tooltip.
 * @param {MouseEvent} event
 * @param {(Node | string)[]} lines
 */
export function showTip(event, lines) {
  const tip = byId("tip");
  tip.hidden = lines.length === 0;
  tip.replaceChildren(...lines.filter((line) => line !== "").map((line) => make("div", "", line)));
  const { width, height } = styled(tip, { left: "0", top: "0" }).getBoundingClientRect();
  /** @type {(at: number, size: number, room: number) => string} */
  const beside = (at, size, room) => `${Math.max(0, at + 14 + size < room - 16 ? at + 14 : at - 14 - size)}px`;
  styled(tip, { left: beside(event.clientX, width, innerWidth), top: beside(event.clientY, height, innerHeight) });
}

/**
 * @template {HTMLElement} Target
 * @param {Target} element
 * @param {(event: MouseEvent) => (Node | string)[]} lines
 */
export function withTip(element, lines) {
  element.addEventListener("mousemove", (event) => showTip(event, lines(event)));
  element.addEventListener("mouseleave", (event) => showTip(event, []));
  return element;
}
