// A user's or a guest's history beside their recommendations, domain by domain.

import { curl, get, post, send } from "./api.js";
import { badge, count, gettingStarted, h, loaded, note, show } from "./dom.js";
import { LIST_LENGTH, addButton, itemLine, keyOf, nameOf, searchBox, strategyBadge } from "./items.js";

const LONGEST_HISTORY = 200;

export function explorePage(parameters) {
  return loaded(async () => {
    const [{ domains }, { users }] = await Promise.all([send(get("domains")), send(get("admin/sample-users"))]);
    if (!domains.length) return gettingStarted();
    return explorer(domains, users, parameters.has("user") ? parameters.get("user") : (users[0]?.user_id ?? ""));
  });
}

/** The guest is the user "". Added items go with each request as its inline history, and are never stored. */
function explorer(domains, samples, user) {
  let added = [];
  let stored = null;
  const unfolded = new Set();
  const change = (items) => ((added = items), sections.forEach((section) => section.reload()));
  const without = (item) => added.filter((each) => keyOf(each) !== keyOf(item));
  const shop = { domains, add: (item) => change([...without(item), item]), remove: (item) => change(without(item)) };

  async function domainView({ domain, scale }) {
    const who = { ...(user && { user_id: user }), ...(added.length && { history: added.map(itemKey) }) };
    const history = user && get("history", { user_id: user, k: LONGEST_HISTORY });
    const ranking = post("recommendations", { domain, ...who, k: LIST_LENGTH, explain: true });
    stored ??= history && send(history).catch((error) => Promise.reject(((stored = null), error)));
    const [known, { strategy, items, model_version }] = await Promise.all([stored, send(ranking)]);
    const rating = scale && items.length && post("predictions", { ...who, items: items.map(itemKey) });
    const predictions = rating ? (await send(rating)).predictions : [];
    const own = known?.domains?.find((each) => each.domain === domain);
    return [
      h(
        "div",
        {},
        historyList(
          own,
          added.filter((item) => item.domain === domain),
          shop,
          unfolded,
        ),
        own && curl(history),
      ),
      h(
        "div",
        {},
        h("h3", {}, "Recommended", strategyBadge(strategy), !model_version && badge("no model yet")),
        items.length
          ? h(
              "ol",
              { class: "items" },
              items.map((item, n) => recommendation(item, predictions[n], scale, shop)),
            )
          : note("There is nothing left to recommend here."),
        curl(...[ranking, rating].filter(Boolean)),
      ),
    ];
  }

  const picker = h("div", { class: "chips", role: "group", "aria-label": "Sample users" });
  const field = h("input", { id: "user", autocomplete: "off", maxlength: 256, value: user });
  const showPicker = () =>
    show(
      picker,
      [...samples, { user_id: "" }].map((sample) => chip(sample, user, pick)),
    );
  function pick(id) {
    [user, field.value, stored] = [id, id, null];
    unfolded.clear();
    history.replaceState(null, "", `#explore?${new URLSearchParams({ user })}`);
    showPicker();
    change([]);
  }
  showPicker();
  const sections = domains.map((domain) => loaded(() => domainView(domain)));
  const form = h(
    "form",
    { onsubmit: (event) => (event.preventDefault(), pick(field.value)) },
    h("label", { for: "user" }, "User id"),
    h("div", { class: "row" }, field, h("button", {}, "Show")),
  );
  return [
    h("section", { class: "card controls", "aria-label": "Whose lists" }, picker, form, searchBox(shop)),
    domains.map(({ domain }, n) =>
      h("section", { class: "card pair", "aria-label": domain }, h("h2", {}, domain), sections[n]),
    ),
  ];
}

const itemKey = ({ domain, item_id }) => ({ domain, item_id });

function chip({ user_id, events }, current, pick) {
  const names = Object.keys(events ?? {});
  const about = !user_id ? "no history" : names.length === 1 ? `${names[0]} only` : `${names.length} domains`;
  const attributes = { "aria-pressed": String(user_id === current), "data-key": user_id, onclick: () => pick(user_id) };
  return h("button", attributes, h("bdi", {}, user_id || "Guest"), " ", h("small", {}, about));
}

function historyList(stored, added, shop, unfolded) {
  const remove = (item) =>
    h("button", { class: "round", "aria-label": `Remove ${nameOf(item)}`, onclick: () => shop.remove(item) }, "−");
  const past = (stored?.latest ?? []).map((event) => {
    const what = event.rating === null ? event.type : `rated ${event.rating}`;
    return itemLine(event, shop, { aside: h("span", { class: "aside" }, what) });
  });
  const lines = [
    ...added.toReversed().map((item) => itemLine(item, shop, { aside: badge("added", "cross"), action: remove(item) })),
    ...past.splice(0, LIST_LENGTH),
  ];
  const ontoggle = ({ target }) => (target.open ? unfolded.add(stored.domain) : unfolded.delete(stored.domain));
  const earlier =
    past.length > 0 &&
    h(
      "details",
      { open: unfolded.has(stored.domain), ontoggle },
      h("summary", {}, `${past.length} earlier`),
      h("ul", { class: "items" }, past),
    );
  return [
    h("h3", {}, "History", stored && h("small", {}, `${count(stored.events)} in all, latest first`)),
    lines.length ? h("ul", { class: "items" }, lines) : note("Nothing in this domain."),
    earlier,
  ];
}

function recommendation(item, prediction, scale, shop) {
  const reasons = item.because
    .slice(0, 2)
    .map((reason, n) => [
      n ? " and " : "because of ",
      h("bdi", {}, nameOf(reason)),
      reason.domain !== item.domain && ` in ${reason.domain}`,
    ]);
  const aside =
    prediction?.rating != null &&
    h(
      "span",
      {
        class: "aside",
        title: `Predicted rating, ${scale.min} to ${scale.max}: ${prediction.basis.replace("_", " ")}`,
      },
      h("span", { class: "unseen" }, "predicted rating "),
      `★ ${prediction.rating.toFixed(1)}`,
    );
  return itemLine(item, shop, { detail: reasons.length > 0 && reasons, aside, action: addButton(item, shop) });
}
