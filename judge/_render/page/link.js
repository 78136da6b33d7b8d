// The filters and the open record, kept in the address, so that it is a link to them and Back works.

const LINK = "#records?";
const linked = () => location.hash.startsWith(LINK);
const readLink = () => new URLSearchParams(linked() ? location.hash.slice(LINK.length) : "");
let view = readLink();

/** Null removes a setting. */
function alter(changes) {
  for (const [name, value] of Object.entries(changes)) value === null ? view.delete(name) : view.set(name, value);
}

/** Alters the view and the address. A `passing` change makes no step for Back. */
function remember(changes, passing = false) {
  alter(changes);
  if (location.hash === LINK + view) return;
  try {
    history[passing && linked() ? "replaceState" : "pushState"](true, "", LINK + view);
  } catch {
    // Some browsers refuse many changes in quick succession. The next one catches up.
  }
}

/** Draws the view now, and whenever the address changes. */
function follow(render) {
  const arrive = () => linked() && (view.has("row") ? reveal() : byId("records").scrollIntoView());
  addEventListener("popstate", (event) => {
    view = readLink();
    render();
    // A step through the history gets its old place back from the browser. A pasted link has none.
    if (event.state === null) arrive();
  });
  render();
  requestAnimationFrame(() => requestAnimationFrame(() => requestAnimationFrame(arrive))); // once the charts have their height
}
