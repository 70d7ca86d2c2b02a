// What in the stored data needs someone's attention.

import { link } from "./address.js";
import { h } from "./dom.js";
import { card, count, note } from "./parts.js";

export function attentionCard({ domains, unknown_types, likely_bots }) {
  const listed = (entries, show = (name) => h("bdi", {}, name)) =>
    Object.entries(entries).map(([name, number], n) => [n > 0 && ", ", show(name), ` (${count(Math.round(number))})`]);
  const any = (entries) => Object.keys(entries).length > 0;
  const customer = (user) => h("a", { href: link({ page: "explore", user }, {}) }, user);
  const findings = [
    any(unknown_types) && [
      "Unknown event types",
      listed(unknown_types),
      ". Training ignores them until event_types in crossrec.toml gives them a weight.",
    ],
    any(likely_bots) && [
      "Likely bots",
      listed(likely_bots, customer),
      ". They have far more events than other users, not counting purchases. A trend counts each only once.",
    ],
    ...domains.flatMap(
      ({ domain, events, future_times, placeholder_times, missing_from_catalog, catalog_items, shared_users }) => [
        future_times > 0 && [
          `Wrong clocks in ${domain}`,
          `${count(future_times)} events are dated more than a day after their arrival. They count as having no time.`,
        ],
        placeholder_times > 0 && [
          `Missing times in ${domain}`,
          `${count(placeholder_times)} events have no time, or one in 1970 or before. Order and trends cannot be learned from them.`,
        ],
        any(missing_from_catalog) && [
          `Ids outside the catalog of ${domain}`,
          listed(missing_from_catalog),
          ". They can be recommended, unless a placement takes only items that the catalog has.",
        ],
        events > 0 &&
          !catalog_items && [
            `No catalog for ${domain}`,
            "Import its items, for titles, prices and filters, and to recommend new ones.",
          ],
        events > 0 &&
          any(shared_users) &&
          !Object.values(shared_users).some(Boolean) && [
            `No shared users in ${domain}`,
            "No other domain can tell of it. Are the user ids the same everywhere?",
          ],
      ],
    ),
  ].filter(Boolean);
  const entries = findings.map(([title, ...text]) => [h("dt", {}, title), h("dd", {}, text)]);
  return card(
    "Needs attention",
    findings.length ? h("dl", { class: "findings" }, entries) : note("Nothing was found."),
  );
}
