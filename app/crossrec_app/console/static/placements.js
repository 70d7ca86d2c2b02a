// Edits a placement beside a preview. The address holds the changes until they are saved.

import { go, link, parsed } from "./address.js";
import { use } from "./answers.js";
import { get, post, put, remove, send } from "./api.js";
import { customerPicker, sampleUsers, unknownCustomer } from "./customers.js";
import { h } from "./dom.js";
import { itemLine, itemList, reasons, roundButton, shownAttributes, strategyBadge } from "./items.js";
import { action, badge, card, checkbox, chip, curl, field, gettingStarted, note, notice, when } from "./parts.js";
import { searchBox } from "./search.js";

const EDITED_HERE = ["domain", "domains", "k", "filter", "in_catalog", "boosts", "pins"];
const UNSAVED = { draft: null, name: null, search: null };

export function placementsPage(at) {
  return when(
    [use(get("admin/placements")), use(get("domains")), sampleUsers()],
    ({ placements }, { domains }, { users }) => {
      if (!domains.length) return gettingStarted();
      // A placement of "" is a new one.
      const chosen = at.placement ?? placements[0]?.name ?? "";
      const saved = placements.find(({ name }) => name === chosen);
      const draft = parsed(at.draft, {});
      const controls = withDraft(saved, draft);
      const change = (changes, more) =>
        go({ placement: chosen, draft: { ...draft, ...changes }, ...more }, { replace: true });
      const preview = previewOf(controls, domains, at.user, chosen);
      const tab = (name, text) => chip(link({ ...UNSAVED, placement: name }), name === chosen, text);
      return [
        h(
          "div",
          { class: "chips title", role: "group", "aria-label": "Placements" },
          placements.map(({ name }) => tab(name, name)),
          tab("", "+ New"),
        ),
        h(
          "div",
          { class: "halves" },
          card(
            saved ? `Rules of ${saved.name}` : "A new placement",
            !saved && nameField(at.name ?? chosen, placements),
            editor(controls, domains, change, preview.answer.error?.errors ?? []),
            saving(saved, (at.name ?? chosen).trim().toLowerCase(), controls, at, preview.answer, placements),
          ),
          card("Preview", h("div", { class: "form" }, customerPicker(users, at.user)), previewList(preview, at.user)),
        ),
      ];
    },
  );
}

const withDraft = (saved, draft) =>
  Object.fromEntries(Object.entries({ ...saved?.controls, ...draft }).filter(([, value]) => value !== null));

const domainsOf = (controls) => (controls.domain ? [controls.domain] : (controls.domains ?? []));

/** The controls are sent as a request's own, so that nothing is recorded. */
function previewOf(controls, domains, user, name) {
  const named = domainsOf(controls);
  const shown = named.length ? domains.filter(({ domain }) => named.includes(domain)) : domains;
  const target = named.length ? {} : { domain: null, domains: domains.map(({ domain }) => domain) };
  const body = {
    ...controls,
    ...target,
    attributes: shownAttributes(...shown),
    explain: true,
    ...(user && { user_id: user }),
  };
  const request = post("recommendations", body);
  return { request, isMixed: shown.length > 1, answer: use(request, { series: JSON.stringify([name, user]) }) };
}

function previewList({ request, answer, isMixed }, user) {
  if (answer.error?.errors?.length) return notice("bad", "There is no list until the rules are mended.");
  const line = (item) => {
    const href = link({ page: "explore", user, item: [item.domain, item.item_id] }, {});
    return itemLine(item, { href, detail: reasons(item), aside: isMixed && badge(item.domain) });
  };
  return [
    user && unknownCustomer(user, use(get("history", { user_id: user, k: 1 }))),
    when(answer, ({ strategy, items }) => [
      h("h3", {}, `${items.length} items`, strategyBadge(strategy)),
      itemList("ol", items.map(line), "No item meets these rules."),
      curl(request),
    ]),
  ];
}

function nameField(name, placements) {
  const input = h("input", {
    value: name,
    maxlength: 64,
    oninput: ({ target }) => go({ name: target.value }, { replace: true }),
  });
  const isTaken = placements.some((each) => each.name === name.trim().toLowerCase());
  return h(
    "div",
    { class: "form", "data-key": "name" },
    field("Name", input),
    isTaken && mistake({ cause: "There is a placement of this name." }),
  );
}

function editor(controls, domains, change, errors) {
  const { k = "", filter = "", boosts = [], pins = [] } = controls;
  const [named, placed] = [domainsOf(controls), new Set()];
  const mistakesAt = (name, text) =>
    errors
      .filter((each) => each.field === name || each.field.startsWith(`${name}.`))
      .map((each) => (placed.add(each), mistake(each, text)));
  const input = (label, name, value, set, attributes = {}) => {
    const oninput = ({ target }) =>
      set(attributes.inputmode && String(Number(target.value)) === target.value ? Number(target.value) : target.value);
    const isWrong = errors.some((each) => each.field === name);
    const control = h("input", {
      value,
      oninput,
      autocomplete: "off",
      spellcheck: "false",
      "aria-invalid": String(isWrong),
      ...attributes,
    });
    return field(label, control, { class: attributes.inputmode ? "short" : "grows" });
  };
  const number = { inputmode: "decimal" };
  const editing = (name, list) => (n, entry) =>
    change({ [name]: entry ? list.with(n, { ...list[n], ...entry }) : list.toSpliced(n, 1) });
  const [setBoost, setPin] = [editing("boosts", boosts), editing("pins", pins)];
  const boost = (each, n) => [
    h(
      "div",
      { class: "row end" },
      input(`Boost ${n + 1}: items where`, `boosts.${n}.filter`, each.filter, (filter) => setBoost(n, { filter }), {
        placeholder: "brand = 'Elm'",
      }),
      input("Factor", `boosts.${n}.factor`, each.factor, (factor) => setBoost(n, { factor }), number),
      roundButton("−", `Remove boost ${n + 1}`, () => setBoost(n, null)),
    ),
    mistakesAt(`boosts.${n}`, each.filter),
  ];
  const pin = (each, n) => [
    h(
      "div",
      { class: "row end" },
      input(`Pin ${n + 1}: item id`, `pins.${n}.item_id`, each.item_id, (item_id) => setPin(n, { item_id })),
      input("Position", `pins.${n}.position`, each.position, (position) => setPin(n, { position }), number),
      roundButton("−", `Remove pin ${n + 1}`, () => setPin(n, null)),
    ),
    mistakesAt(`pins.${n}`),
  ];
  const addPin = ({ domain, item_id }, closed) => {
    const position = [...Array(pins.length + 2).keys()].find(
      (at) => at > 0 && !pins.some((each) => each.position === at),
    );
    change({ pins: [...pins, { item_id, position, domain }] }, closed);
  };
  const choose = (domain) => (isOn) => {
    const next = isOn ? [...named, domain] : named.filter((each) => each !== domain);
    change({ domain: next.length === 1 ? next[0] : null, domains: next.length > 1 ? next : null });
  };
  const inUse = domains.filter(({ domain }) => !named.length || named.includes(domain));
  const attributes = [...new Set(inUse.flatMap((each) => Object.keys(each.attributes))), "categories"];
  const others = Object.entries(controls).filter(([name]) => !EDITED_HERE.includes(name));
  const parts = [
    h(
      "fieldset",
      { class: "chips" },
      h("legend", {}, "Domains. With none, each request names its own"),
      domains.map(({ domain }) => checkbox(domain, named.includes(domain), choose(domain))),
    ),
    h(
      "div",
      {},
      h(
        "div",
        { class: "row end" },
        input("Filter", "filter", filter, (text) => change({ filter: text || null }), {
          placeholder: "price < 20 AND NOT brand = 'Elm'",
        }),
        input("Items", "k", k, (count) => change({ k: count === "" ? null : count }), { ...number, placeholder: 10 }),
      ),
      mistakesAt("filter", filter),
      mistakesAt("k"),
      note(`It can test ${attributes.join(", ")}.`),
    ),
    checkbox("Only items that the catalog has", controls.in_catalog, (isOn) => change({ in_catalog: isOn || null })),
    h("div", { class: "form" }, boosts.map(boost)),
    h(
      "button",
      { type: "button", class: "fits", onclick: () => change({ boosts: [...boosts, { filter: "", factor: 2 }] }) },
      "Add a boost",
    ),
    h("div", { class: "form" }, pins.map(pin)),
    searchBox("Pin an item by its title or id", inUse, addPin),
    others.length > 0 &&
      note("It also has ", h("code", {}, JSON.stringify(Object.fromEntries(others))), ", which stays as it is."),
  ];
  const elsewhere = errors
    .filter((each) => !placed.has(each))
    .map((each) => mistake({ cause: `${each.field}: ${each.cause}` }));
  return h("div", { class: "form", "data-key": "editor" }, parts, elsewhere);
}

/** The cause, under a filter's text with the character marked that it names. */
function mistake({ cause }, text) {
  const found = text && /^at (?:character (\d+) \(.*?['"]\)|the end): (.*)/s.exec(cause);
  const letters = [...(text ?? "")];
  const at = found?.[1] ? found[1] - 1 : letters.length;
  const marked =
    found &&
    h("code", {}, letters.slice(0, at).join(""), h("mark", {}, letters[at] ?? " "), letters.slice(at + 1).join(""));
  return h("p", { class: "mistake", role: "alert" }, marked, found ? found[2] : cause);
}

function saving(saved, name, controls, { draft }, answer, placements) {
  const isFree = saved || (name && !placements.some((each) => each.name === name));
  const then = () => go({ ...UNSAVED, placement: name }, { replace: true });
  const disabled = !isFree || Boolean(answer.error?.errors?.length) || Boolean(saved && !draft);
  // Someone else may have saved other controls a moment ago.
  const renewed = async () => {
    const latest = (await send(get("admin/placements"))).placements.find((each) => each.name === name);
    return put("admin/placements", { name, controls: withDraft(latest, parsed(draft, {})) });
  };
  const question = `Delete ${name}? Requests that name it will be refused.`;
  return h(
    "div",
    { class: "row buttons", "data-key": "saving" },
    action("Save", put("admin/placements", { name, controls }), { renewed, class: "primary", disabled, then }),
    draft && h("button", { type: "button", onclick: () => go(UNSAVED) }, "Discard"),
    h("small", { class: "grows", role: "status" }, draft ? "Not saved yet" : saved && "Saved and live"),
    saved &&
      action("Delete", remove("admin/placements", { name }), {
        question,
        then: () => go({ ...UNSAVED, placement: null }),
      }),
  );
}
