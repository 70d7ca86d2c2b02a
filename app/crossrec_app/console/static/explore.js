// A customer's history beside their lists, domain by domain, and what goes with an item.

import { go, link, parsed } from "./address.js";
import { use } from "./answers.js";
import { get, post } from "./api.js";
import { customerPicker, sampleUsers, unknownCustomer } from "./customers.js";
import { h } from "./dom.js";
import {
  LIST_LENGTH,
  itemKey,
  itemLine,
  itemList,
  keyOf,
  nameOf,
  reasons,
  roundButton,
  shownAttributes,
  strategyBadge,
} from "./items.js";
import { badge, card, count, curl, gettingStarted, note, select, when } from "./parts.js";
import { searchBox } from "./search.js";

const LONGEST_HISTORY = 200;
const ROWS = [
  ["", "Recommended"],
  ["again", "Buy again"],
];

export function explorePage(at) {
  return when([use(get("domains")), sampleUsers()], ({ domains }, { users }) => {
    if (!domains.length) return gettingStarted();
    const customer = customerAt(at, domains);
    const [domain, item_id] = parsed(at.item, []);
    const others = (use(get("admin/models")).data?.models ?? []).filter((each) => each.status !== "live");
    const versions = [["", "No other version"], ...others.map(({ version }) => [version, version])];
    return [
      h(
        "section",
        { class: "card controls", "aria-label": "Whose lists" },
        customerPicker(users, at.user),
        searchBox("Add an item by its title or id", domains, customer.add),
        select("List", ROWS, at.row ?? "", (row) => go({ row: row || null, item: null })),
        others.length > 0 &&
          select("Compare with", versions, at.versus ?? "", (versus) => go({ versus: versus || null, item: null })),
      ),
      unknownCustomer(at.user, customer.history),
      item_id
        ? itemView({ domain, item_id }, domains, customer)
        : domains.map((each) => domainCard(each, customer, at)),
    ];
  });
}

/** Added items go with each request as its inline history, and are never stored. */
function customerAt({ user, added: text }, domains) {
  const added = parsed(text, []);
  const without = (item) => added.filter((each) => keyOf(each) !== keyOf(item));
  const request =
    user && get("history", { user_id: user, k: LONGEST_HISTORY, attributes: shownAttributes(...domains) });
  return {
    user,
    added,
    request,
    history: user ? use(request) : { data: { domains: null } },
    who: { ...(user && { user_id: user }), ...(added.length && { history: added.map(itemKey) }) },
    add: (item, more) =>
      go({ added: [...without(item), { ...itemKey(item), title: item.title }], item: null, ...more }),
    remove: (item) => go({ added: added.length > 1 ? without(item) : null }),
  };
}

const addButton = (item, customer) => roundButton("+", `Add ${nameOf(item)} to the history`, () => customer.add(item));

function domainCard(domain, customer, { row, versus }) {
  const versions = versus ? [null, versus] : [null];
  const columns = [
    historyColumn(domain, customer),
    versions.map((each) => listColumn(domain, customer, row, each, versus)),
  ];
  return card(domain.domain, h("div", { class: versus ? "columns" : "pair" }, columns));
}

function historyColumn({ domain }, customer) {
  const view = ({ domains }) => {
    const own = domains?.find((each) => each.domain === domain);
    const addedLine = (item) =>
      itemLine(item, {
        aside: badge("added", "cross"),
        action: roundButton("−", `Remove ${nameOf(item)}`, () => customer.remove(item)),
      });
    const past = (own?.latest ?? []).map((event) =>
      itemLine(event, {
        aside: h("span", { class: "aside" }, event.rating === null ? event.type : `rated ${event.rating}`),
      }),
    );
    const added = customer.added.filter((item) => item.domain === domain).toReversed();
    return [
      h("h3", {}, "History", own && h("small", {}, `${count(own.events)} in all, latest first`)),
      itemList("ul", [...added.map(addedLine), ...past.splice(0, LIST_LENGTH)], "Nothing in this domain."),
      past.length > 0 && h("details", {}, h("summary", {}, `${past.length} earlier`), itemList("ul", past)),
      own && curl(customer.request),
    ];
  };
  return h("div", {}, when(customer.history, view));
}

/** `version` is null for the live one. */
function listColumn({ domain, scale, attributes }, customer, row, version, isCompared) {
  const options = {
    k: LIST_LENGTH,
    explain: true,
    attributes: shownAttributes({ attributes }),
    ...(row && { only_repeats: true }),
  };
  const path = version ? `admin/models/${encodeURIComponent(version)}/recommendations` : "recommendations";
  const request = post(path, { domain, ...customer.who, ...options });
  const series = JSON.stringify([customer.user, domain, row, version]);
  const view = ({ strategy, items, model_version }) => {
    const rating =
      scale && !isCompared && items.length > 0 && post("predictions", { ...customer.who, items: items.map(itemKey) });
    const { data, error } = rating ? use(rating) : {};
    const line = (item, n) => {
      const predicted = data?.predictions[n].rating;
      const aside =
        predicted != null &&
        h("span", { class: "aside" }, h("span", { class: "unseen" }, "predicted rating "), `★ ${predicted.toFixed(1)}`);
      return itemLine(item, { detail: reasons(item), aside, action: addButton(item, customer) });
    };
    return [
      h(
        "h3",
        {},
        row ? "Buy again" : "Recommended",
        !row && strategyBadge(strategy),
        !model_version && badge("no model yet"),
        isCompared && model_version && h("small", {}, version ?? `${model_version}, live`),
        rating && !error && h("small", { class: "legend" }, `★ predicted rating, ${scale.min} to ${scale.max}`),
      ),
      itemList(
        "ol",
        items.map(line),
        row ? "This customer has had nothing here." : "There is nothing left to recommend here.",
      ),
      error && note(`No ratings could be predicted: ${error.message}`),
      curl(request, rating),
    ];
  };
  return h("div", {}, when(use(request, { series }), view));
}

function itemView(item, domains, customer) {
  const found = use(get("items", { domain: item.domain, search: item.item_id, limit: 50 })).data;
  const name = nameOf(found?.items.find((each) => each.item_id === item.item_id) ?? item);
  const column = (domain, request) => {
    const view = ({ strategy, items }) => [
      h("h3", {}, domain.domain, strategyBadge(strategy)),
      itemList(
        "ol",
        items.map((each) => itemLine(each, { action: addButton(each, customer) })),
        "This domain has no other items.",
      ),
      curl(request),
    ];
    return h("div", {}, when(use(request), view));
  };
  const options = (domain) => ({ k: LIST_LENGTH, attributes: shownAttributes(domain) });
  const similar = (each) =>
    column(each, get("similar-items", { ...item, target_domain: each.domain, ...options(each) }));
  const together = (each) =>
    column(each, post("bought-together", { domain: each.domain, items: [item], ...options(each) }));
  return [
    h(
      "div",
      { class: "row title", "data-key": keyOf(item) },
      h("h2", { class: "grows" }, h("bdi", {}, name), " ", badge(item.domain)),
      h("a", { class: "chip", href: link({ item: null }) }, "Back to the lists"),
    ),
    card("Similar items", h("div", { class: "columns" }, domains.map(similar))),
    card("Bought together", h("div", { class: "columns" }, domains.map(together))),
  ];
}
