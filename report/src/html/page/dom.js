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

/** @param {string} background */
export const swatch = (background) => styled(make("span", "swatch"), { background });

/**
 * @param {string} text
 * @param {() => void} action
 */
export function makeButton(text, action) {
  const button = make("button", "", text);
  button.addEventListener("click", action);
  return button;
}

/**
 * @template {HTMLElement} Titled
 * @param {Titled} element Its text may be cut, so it shows whole under the pointer.
 */
export const titled = (element, title = element.textContent ?? "") => Object.assign(element, { title });

export const hideTip = () => void (byId("tip").hidden = true);

/**
 * Shows lines beside a point of the window. With none, hides the tooltip.
 * @param {{clientX: number, clientY: number}} point
 * @param {(Node | string)[]} lines
 */
export function showTip({ clientX, clientY }, lines) {
  const tip = byId("tip");
  tip.hidden = lines.length === 0;
  tip.replaceChildren(...lines.filter((line) => line !== "").map((line) => make("div", "", line)));
  const { width, height } = styled(tip, { left: "0", top: "0" }).getBoundingClientRect();
  /** @type {(at: number, size: number, room: number) => string} */
  const beside = (at, size, room) => `${Math.max(0, at + 14 + size < room - 16 ? at + 14 : at - 14 - size)}px`;
  styled(tip, { left: beside(clientX, width, innerWidth), top: beside(clientY, height, innerHeight) });
}

/**
 * The tooltip shows under the pointer, and while the keyboard has the focus on the element.
 * @template {HTMLElement} Target
 * @param {Target} element
 * @param {() => (Node | string)[]} lines
 */
export function withTip(element, lines) {
  element.addEventListener("mousemove", (event) => showTip(event, lines()));
  element.addEventListener("focus", () => {
    const { left, bottom } = element.getBoundingClientRect();
    if (element.matches(":focus-visible")) showTip({ clientX: left, clientY: bottom - 10 }, lines());
  });
  element.addEventListener("mouseleave", hideTip);
  element.addEventListener("blur", hideTip);
  return element;
}
