// One model version's report.

import { lineChart } from "./charts.js";
import { h } from "./dom.js";
import { badge, card, count, note, notice, table } from "./parts.js";

const GROUPS = {
  warm: "with history here",
  cold: "only elsewhere",
  empty: "with no history",
  single: "of one item",
  basket: "with a cart",
};
const FEWEST_USERS = 10; // in a group, for its figures to be worth showing
const HELP = { better: ["yes", "good"], level: ["not measurably", ""], worse: ["no", "bad"] };
export const RANKING = {
  part: "ranking",
  figure: "ndcg",
  baseline: "popularity",
  format: (value) => (100 * value).toFixed(2),
};
export const RATINGS = {
  part: "ratings",
  figure: "rmse",
  baseline: "item_average",
  format: (value) => value.toFixed(3),
};

/** The mean over the domains, for users with history there. */
export function headline(report, { part, figure, format }, who) {
  const values = (report[part] ?? [])
    .filter((entry) => entry.group === "warm" && entry[who])
    .map((entry) => entry[who][figure].value);
  return values.length ? format(values.reduce((a, b) => a + b) / values.length) : "–";
}

export function reportCard({ version, refusal, report }) {
  const { events, users, seconds, ranking, ratings, curve, notes } = report;
  const chart =
    curve.length > 1 &&
    lineChart(
      "Validation score by epoch",
      curve.map(({ epoch }) => `epoch ${epoch}`),
      [{ values: curve.map(({ quality }) => 100 * quality) }],
      { fromZero: false },
    );
  return card(
    `Version ${version}`,
    refusal && notice("bad", `The release gate refused it: ${refusal}.`),
    verdict(ranking, "lists", "popularity"),
    verdict(ratings, "ratings", "the item average"),
    notes.map((each) => note(each)),
    note(`Trained in ${Math.round(seconds)} s on ${count(events)} events of ${count(users)} users.`),
    !ranking.length && !ratings.length && note("There was too little data to hold any out, so there are no figures."),
    figures(report, RANKING, "Ranking: NDCG@10 in percent, higher is better", "Popularity"),
    figures(report, { ...RANKING, part: "similar_items" }, "Similar items: NDCG@10 in percent", "Popularity"),
    figures(report, { ...RANKING, part: "bought_together" }, "Bought together: NDCG@10 in percent", "Popularity"),
    figures(report, RATINGS, "Ratings: RMSE, lower is better", "Item average"),
    chart && [
      h("h3", {}, "Learning curve", h("small", {}, "One model's validation score against a sample of the catalog")),
      chart,
    ],
  );
}

/** For users with history in a domain. */
function verdict(entries, what, baseline) {
  const domains = (found) =>
    entries.filter((each) => each.group === "warm" && each.versus_baseline === found).map(({ domain }) => domain);
  const words = { better: "beat", level: "are not measurably better than", worse: "are worse than" };
  const found = Object.keys(words).filter((each) => domains(each).length);
  const sentences = found.map((each) => `Its ${what} ${words[each]} ${baseline} in ${domains(each).join(", ")}.`);
  return found.length > 0 && notice({ better: "good", level: "", worse: "bad" }[found.at(-1)], sentences.join(" "));
}

function figures(report, { part, figure, baseline, format }, title, baselineName) {
  const entries = report[part].filter(({ group, users }) => group === "warm" || users >= FEWEST_USERS);
  const of = (who) => (entry) => entry[who] && format(entry[who][figure].value);
  const columns = Object.entries({
    Users: (entry) => [entry.domain, " ", h("small", {}, GROUPS[entry.group])],
    Cases: (entry) => count(entry.cases),
    "This model": ({ model: { [figure]: interval } }) => [
      h("b", {}, format(interval.value)),
      interval.high !== null && h("small", {}, ` ± ${format(interval.high - interval.value)}`),
    ],
    [baselineName]: of(baseline),
    "Beats it?": (entry) => badge(...HELP[entry.versus_baseline]),
    "Live bestsellers": of("live_bestsellers"),
    "Single domain": of("single_domain"),
    "Do other domains help?": (entry) => entry.versus_single_domain && badge(...HELP[entry.versus_single_domain]),
    "Top item is in": ({ model }) => model.top_item_share && `${Math.round(100 * model.top_item_share)}% of lists`,
  }).filter(([, cell]) => entries.some(cell));
  const rows = entries.map((entry) => columns.map(([, cell]) => cell(entry) || "–"));
  return (
    rows.length > 0 && [
      h("h3", {}, title),
      table(
        title,
        columns.map(([name]) => name),
        rows,
      ),
    ]
  );
}
