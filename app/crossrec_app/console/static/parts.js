// What the pages are made of.

import { act, refresh } from "./answers.js";
import { h } from "./dom.js";

export const count = (number) => number.toLocaleString("en");
export const money = (number) => number.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
export const moment = (time) => new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);
export const note = (...children) => h("p", { class: "note" }, children);
export const notice = (tone, ...children) =>
  h("p", { class: `notice ${tone}`, "data-key": "notice" }, h("span", {}, children));
export const commands = (...lines) => h("pre", { tabindex: 0 }, lines.join("\n"));

export function card(title, ...children) {
  return h("section", { class: "card", "aria-label": title, "data-key": title }, h("h2", {}, title), children);
}

export function failure(error, retry) {
  const again = retry && h("button", { onclick: retry }, "Try again");
  return h("p", { class: "notice bad", role: "alert", "data-key": "failure" }, h("span", {}, error.message), again);
}

/** What `view` makes of some answers' data, or else their error, or that they are loading. */
export function when(answers, view) {
  const all = [answers].flat();
  const [failed, isLoading] = [all.find((each) => each.error), all.some((each) => !each.data)];
  if (failed) return failure(failed.error, refresh);
  if (isLoading)
    return h("p", { class: "loading", role: "status", "aria-busy": "true", "data-key": "loading" }, "Loading…");
  const content = view(...all.map((each) => each.data));
  return h("div", { class: "loaded", "aria-busy": String(all.some((each) => each.outdated)) }, content);
}

/**
 * A button that sends a request, once its `question` is confirmed. It is replaced if the request's URL changes.
 * `renewed` makes the request anew at the last moment.
 */
export function action(label, request, { question, renewed, then, ...attributes } = {}) {
  const onclick = async ({ detail }) => {
    if (detail <= 1 && (!question || confirm(question)) && (await act(renewed?.() ?? request))) then?.();
  };
  return h("button", { type: "button", "data-key": `${request.method} ${request.url}`, onclick, ...attributes }, label);
}

export const field = (label, control, attributes = {}) => h("label", attributes, label, control);

/** `options` has [value, text] pairs. */
export function select(label, options, chosen, choose) {
  const choices = options.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  return field(label, h("select", { onchange: ({ target }) => choose(target.value) }, choices));
}

export function checkbox(label, checked, change) {
  const box = h("input", {
    type: "checkbox",
    checked: Boolean(checked),
    onchange: ({ target }) => change(target.checked),
  });
  return h("label", { class: "check" }, box, label);
}

export function chip(href, isCurrent, ...content) {
  return h("a", { class: "chip", href, "aria-current": isCurrent && "true", "data-key": href }, content);
}

/** The first cell of each row is its heading. On a phone, each row is a block, and its cells carry their columns' names. */
export function table(label, header, rows) {
  const head = header.map((name) => h("th", { scope: "col" }, name));
  const cell = (content, n) => h("td", { "data-column": header[n + 1] }, h("span", {}, content));
  const body = rows.map(([first, ...cells]) => h("tr", {}, h("th", { scope: "row" }, first), cells.map(cell)));
  const content = h("table", { "aria-label": label }, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body));
  return h("div", { class: "scrolls", tabindex: 0, "data-key": label }, content);
}

/** The same requests for a shell, with the key left to a variable. */
export function curl(...requests) {
  const quoted = (text) => `'${String(text).replaceAll("'", "'\\''")}'`;
  const lines = requests.filter(Boolean).map(({ method, url, body }) => {
    const sending = body ? ` -H 'Content-Type: application/json' -d ${quoted(body)}` : "";
    return `curl${method === "GET" ? "" : ` -X ${method}`} -H "Authorization: Bearer $KEY" ${quoted(url)}${sending}`;
  });
  // Unlike navigator.clipboard, this works over plain HTTP too.
  const copy = ({ target }) => {
    getSelection().selectAllChildren(target.closest("details").querySelector("pre"));
    document.execCommand("copy");
  };
  const hint = h(
    "small",
    { class: "grows" },
    "First set KEY in your shell: KEY=… with the API key, or for /admin the admin key.",
  );
  const foot = h("div", { class: "row" }, hint, h("button", { type: "button", onclick: copy }, "Copy"));
  return h("details", { "data-key": "curl" }, h("summary", {}, "curl"), commands(...lines), foot);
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
