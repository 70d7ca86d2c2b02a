// Items as the pages list them.

import { link } from "./address.js";
import { use } from "./answers.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { badge, money, note } from "./parts.js";

export const LIST_LENGTH = 6;
const SHOWN_ATTRIBUTES = ["price", "image_url"];
const STRATEGIES = {
  personalized: ["personalized", "good"],
  cross_domain: ["from other domains", "cross"],
  similar: ["similar", "good"],
  bought_together: ["bought together", "good"],
  popular: ["popular", ""],
};
const RULES = {
  pin: () => "pinned",
  boost: ({ factor }) => `× ${factor}`,
  max_per: ({ attribute }) => `raised by the cap on ${attribute}`,
};

export const nameOf = (item) => item.title || item.item_id;
export const keyOf = (item) => JSON.stringify([item.domain, item.item_id]);
export const itemKey = ({ domain, item_id }) => ({ domain, item_id });

/** Those to ask for in a list from some domains. */
export const shownAttributes = (...domains) =>
  SHOWN_ATTRIBUTES.filter((name) => domains.some((each) => name in each.attributes));

export const strategyBadge = (strategy) => badge(...STRATEGIES[strategy]);

export function itemList(tag, lines, otherwise) {
  return lines.length ? h(tag, { class: "items" }, lines) : note(otherwise);
}

/** A line with the item's picture, price and name, which opens its own view, and whatever else is given. */
export function itemLine(
  item,
  { detail, aside, action, href = link({ item: [item.domain, item.item_id], search: null }) } = {},
) {
  const price = item.attributes?.price;
  return h(
    "li",
    { "data-key": keyOf(item) },
    picture(item.attributes?.image_url),
    h("div", { class: "grows" }, h("a", { href }, nameOf(item)), detail && h("small", {}, detail)),
    item.rules?.map((each) => badge(RULES[each.rule](each), "cross")),
    price != null && h("span", { class: "aside price" }, typeof price === "number" ? money(price) : String(price)),
    aside,
    action,
  );
}

export function roundButton(sign, label, press) {
  // The second click of a double click would land on whichever item has moved up.
  const onclick = ({ detail }) => detail <= 1 && press();
  return h("button", { type: "button", class: "round", "aria-label": label, title: label, onclick }, sign);
}

export function reasons(item) {
  if (item.rules?.some(({ rule }) => rule === "pin")) return null;
  const parts = item.because
    ?.slice(0, 2)
    .map((reason, n) => [
      n ? " and " : "because of ",
      h("bdi", {}, nameOf(reason)),
      reason.domain !== item.domain && ` in ${reason.domain}`,
    ]);
  return parts?.length > 0 && parts;
}

/** Only from the hosts that the operator allows, which the page's policy enforces too. */
function picture(address) {
  const url = [address].flat()[0];
  if (typeof url !== "string" || !URL.canParse(url)) return null;
  const allowed = use(get("../console/settings"), { age: 3_600_000 }).data?.image_hosts ?? [];
  return allowed.includes(new URL(url).origin) && h("img", { src: url, alt: "", loading: "lazy" });
}
