// Keeps the view, the controls and the theme in the address, for Back, a reload and a link.

import { timeline } from "./data.js";
import { byId, inputById } from "./dom.js";
import { query, search } from "./search.js";
import { chooseCause, chosen } from "./verdict.js";
import { redraw, scroller, show, view, wholeLength } from "./view.js";

/** Browsers refuse to change the address more often. */
const ADDRESS_PAUSE = 150;
const SWITCHES = ["path", "arrows"];

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
/** Empty while the page follows the system. */
let theme = "";
/** The state of the page as it opens with no address of its own. */
let defaults = new URLSearchParams();
let addressTimer = 0;

function applyTheme() {
  document.documentElement.classList.toggle("dark", theme ? theme === "dark" : systemIsDark.matches);
  redraw();
}

function pageState() {
  return new URLSearchParams({
    begin: String(Math.floor(view.begin)),
    end: String(Math.ceil(view.end)),
    top: String(Math.round(scroller.scrollTop)),
    cause: String(chosen.cause + 1),
    [query.isExact ? "name" : "search"]: query.text,
    theme,
    ...Object.fromEntries(SWITCHES.map((name) => [name, inputById(`show-${name}`).checked ? "on" : "off"])),
  });
}

function fragment() {
  return `#${new URLSearchParams([...pageState()].filter(([name, value]) => value !== defaults.get(name)))}`;
}

function writeAddress() {
  clearTimeout(addressTimer);
  addressTimer = 0;
  if (fragment() !== (location.hash || "#")) history.replaceState(null, "", fragment());
}

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  /** @param {string} name */
  const value = (name) => given.get(name) ?? defaults.get(name) ?? "";
  const begin = Number(value("begin"));
  const length = Number(value("end")) - begin;
  search(given.get("name") ?? value("search"), given.has("name"));
  if (Number(value("cause")) - 1 !== chosen.cause) chooseCause(Number(value("cause")) - 1);
  SWITCHES.forEach((name) => (inputById(`show-${name}`).checked = value(name) === "on"));
  if (length > 0) show(begin, length);
  else show(timeline.begin, wholeLength);
  scroller.scrollTop = Number(value("top"));
  byId("jumped").hidden = true;
  theme = value("theme");
  applyTheme();
}

/** Follows each drawing. */
export function updateAddress() {
  byId("link").setAttribute("href", fragment());
  addressTimer ||= setTimeout(writeAddress, ADDRESS_PAUSE);
}

/** @param {MouseEvent} event */
async function copyLink(event) {
  event.preventDefault();
  writeAddress();
  const isCopied = await navigator.clipboard?.writeText(location.href).then(
    () => true,
    () => false,
  );
  byId("found").textContent = isCopied
    ? "The link is copied."
    : "The browser would not copy the link; it is in the address bar.";
}

export function connectAddress() {
  defaults = pageState();
  readAddress();
  view.remember = () => {
    writeAddress();
    history.pushState(null, "", fragment());
  };
  byId("link").addEventListener("click", copyLink);
  addEventListener("popstate", readAddress);
  addEventListener("beforeunload", writeAddress);
  systemIsDark.addEventListener("change", applyTheme);
  byId("theme").addEventListener("click", () => {
    theme = document.documentElement.classList.contains("dark") ? "light" : "dark";
    applyTheme();
  });
}
