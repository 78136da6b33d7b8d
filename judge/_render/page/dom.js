// Building elements. Text only ever becomes text nodes: no script here parses HTML.

const byId = (id) => document.getElementById(id);
const data = (id) => JSON.parse(byId(id).textContent);
const count = (number) => number.toLocaleString("en-US");
const asText = (value) => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));

/** Shows control characters instead of obeying them. */
const printable = (text) =>
  text.replace(
    /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff\p{Surrogate}]/gu,
    (found) => "\\u" + found.charCodeAt(0).toString(16).padStart(4, "0"),
  );

/** Attributes that are functions become listeners. Children that are null or false are left out. */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false) element.append(child instanceof Node ? child : printable(String(child)));
  }
  return element;
}

const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const s = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const refill = (element, ...children) => {
  element.replaceChildren();
  return fill(element, {}, children);
};
const pill = (kind, text) => h("span", { class: `pill ${kind}` }, text);
const plural = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;
const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : share >= 0.995 && share < 1 ? ">99%" : `${Math.round(100 * share)}%`);
const isObject = (value) => value !== null && typeof value === "object" && !Array.isArray(value);
const firstOf = (text, most) => [...text.slice(0, 2 * most)].slice(0, most).join("").trim();

function save(name, type, text) {
  h("a", { href: URL.createObjectURL(new Blob([text], { type })), download: name }).click();
}

/** What each letter does, unless the reader is typing. In a menu too, where it would change the choice. */
const shortcuts = new Map();
document.addEventListener("keydown", (event) => {
  const act = shortcuts.get(event.key?.toLowerCase());
  if (!act || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input")) return;
  event.preventDefault();
  act(event);
});

/** Gives what `use` makes of the browser's storage, or undefined if the browser refuses. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

const THEME = "judge-theme", theme = document.documentElement.style;
theme.colorScheme = withStorage((storage) => storage.getItem(THEME)) ?? "";
byId("theme").addEventListener("click", () => {
  const dark = theme.colorScheme ? theme.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  theme.colorScheme = dark ? "light" : "dark";
  withStorage((storage) => storage.setItem(THEME, theme.colorScheme));
});
