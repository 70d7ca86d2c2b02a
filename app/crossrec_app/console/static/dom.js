// Builds elements. A string always becomes a text node, so users' text is never read as markup.

export function h(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return show(element, children);
}

/** Replaces an element's content. If that removes the focus, the element with the same `data-key` gets it. */
export function show(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement;
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  if (focused && !focused.isConnected) {
    const twin = [...element.querySelectorAll("[data-key]")].find((each) => each.dataset.key === focused.dataset.key);
    if (!twin) element.tabIndex = -1;
    (twin ?? element).focus({ preventScroll: true });
  }
  return element;
}

/** An element that shows what `render` resolves to, with loading and error states. `reload()` renders it anew. */
export function loaded(render, waiting = "Loading…") {
  const element = h("div", { class: "loaded" }, h("p", { class: "loading", role: "status" }, waiting));
  let latest = 0;
  element.reload = async () => {
    const turn = ++latest;
    element.ariaBusy = "true";
    const content = await render().catch((error) => failure(error, element.reload));
    if (turn === latest) show(element, content).ariaBusy = "false";
  };
  element.reload();
  return element;
}

export function failure(error, retry) {
  const again = retry && h("button", { onclick: retry }, "Try again");
  return h("p", { class: "notice bad", role: "alert" }, h("span", {}, error.message), again);
}

export function card(title, ...children) {
  return h("section", { class: "card" }, h("h2", {}, title), children);
}

export function badge(text, tone = "") {
  return h("span", { class: `badge ${tone}` }, text);
}

export function note(...children) {
  return h("p", { class: "note" }, children);
}

/** The first cell of each row is its heading. */
export function table(label, header, rows) {
  const head = h(
    "tr",
    {},
    header.map((name) => h("th", { scope: "col" }, name)),
  );
  const body = rows.map(([first, ...cells]) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, first),
      cells.map((cell) => h("td", {}, cell)),
    ),
  );
  const content = h("table", {}, h("thead", {}, head), h("tbody", {}, body));
  return h("div", { class: "scrolls", role: "region", "aria-label": label, tabindex: 0 }, content);
}

export function commands(...lines) {
  return h("pre", { tabindex: 0 }, lines.join("\n"));
}

export function gettingStarted() {
  return card(
    "There is no data yet",
    h("p", {}, "Import some events and titles, train, and come back."),
    commands(
      "crossrec import events orders.csv --domain books",
      "crossrec import items books.csv --domain books",
      "crossrec train",
    ),
    note("To look around first, ", h("code", {}, "crossrec demo"), " serves a generated shop."),
  );
}

export const count = (number) => number.toLocaleString("en");

export const moment = (time) => new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
