// Items as the Explore page shows them: in lists, in the search, and with their similar items.

import { curl, get, send } from "./api.js";
import { badge, h, loaded, note, show } from "./dom.js";

export const LIST_LENGTH = 6;
const STRATEGIES = {
  personalized: ["personalized", "good"],
  cross_domain: ["from other domains", "cross"],
  similar: ["similar", "good"],
  popular: ["popular", ""],
};

export const nameOf = (item) => item.title || item.item_id;
export const keyOf = (item) => JSON.stringify([item.domain, item.item_id]);

export function strategyBadge(strategy) {
  const element = badge(...STRATEGIES[strategy]);
  element.title = `strategy: ${strategy}`;
  return element;
}

/** A line with the item's name, which opens its similar items, and whatever else is given. */
export function itemLine(item, shop, { detail, aside, action } = {}) {
  const open = () => openSimilar(item, shop);
  const name = h("button", { class: "link", "data-key": keyOf(item), onclick: open }, nameOf(item));
  return h("li", {}, h("div", { class: "grows" }, name, detail && h("small", {}, detail)), aside, action);
}

export function addButton(item, shop, then = () => {}) {
  const label = `Add ${nameOf(item)} to the history`;
  const onclick = () => (then(), shop.add(item));
  return h("button", { class: "round", "aria-label": label, title: "Add to the history", onclick }, "+");
}

export function searchBox(shop) {
  const input = h("input", { id: "search", type: "search", autocomplete: "off", maxlength: 200 });
  const clear = () => ((input.value = ""), results.reload(), input.focus());
  const results = loaded(async () => {
    const search = input.value.trim();
    if (!search) return [];
    const pages = await Promise.all(shop.domains.map(({ domain }) => send(get("items", { domain, search }))));
    const found = pages.flatMap((page) => page.items).sort((a, b) => nameOf(a).length - nameOf(b).length);
    const line = (item) => itemLine(item, shop, { aside: badge(item.domain), action: addButton(item, shop, clear) });
    return h(
      "div",
      { class: "found card", tabindex: -1 },
      found.length
        ? h("ul", { class: "items" }, found.slice(0, 8).map(line))
        : note("No title in the catalog holds that text."),
    );
  }, "");
  let pause;
  input.addEventListener("input", () => (clearTimeout(pause), (pause = setTimeout(results.reload, 150))));
  const onkeydown = (event) => event.key === "Escape" && clear();
  return h(
    "div",
    { class: "search", onkeydown },
    h("label", { for: "search" }, "Add an item by its title"),
    input,
    results,
  );
}

function openSimilar(item, shop) {
  const dialog =
    document.querySelector("dialog") ??
    h("dialog", { "aria-labelledby": "similar-to", onclose: () => dialog.remove() });
  const close = () => dialog.close();
  const column = ({ domain }) => {
    const request = get("similar-items", {
      domain: item.domain,
      item_id: item.item_id,
      target_domain: domain,
      k: LIST_LENGTH,
    });
    return loaded(async () => {
      const { strategy, items } = await send(request);
      const lines = items.map((each) => itemLine(each, shop, { action: addButton(each, shop, close) }));
      const list = lines.length ? h("ol", { class: "items" }, lines) : note("This domain has no other items.");
      return [h("h3", {}, domain, strategyBadge(strategy)), list, curl(request)];
    });
  };
  show(
    dialog,
    h(
      "div",
      { class: "row" },
      h("h2", { id: "similar-to", class: "grows" }, "Similar to ", h("bdi", {}, nameOf(item))),
      h("button", { onclick: close }, "Close"),
    ),
    h("div", { class: "columns" }, shop.domains.map(column)),
  );
  if (!dialog.open) document.querySelector("main").appendChild(dialog).showModal();
}
