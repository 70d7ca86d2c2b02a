// One model version's report.

import { lineChart } from "./charts.js";
import { badge, card, count, h, note, table } from "./dom.js";

const GROUPS = { warm: "with history here", cold: "only elsewhere" };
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
    curve.length > 0 &&
    lineChart(
      "ETL's validation score by epoch",
      curve.map(({ epoch }) => `epoch ${epoch}`),
      [{ values: curve.map(({ quality }) => 100 * quality) }],
      { fromZero: false },
    );
  return card(
    `Version ${version}`,
    refusal && h("p", { class: "notice bad" }, `The release gate refused it: ${refusal}.`),
    note(`Trained in ${Math.round(seconds)} s on ${count(events)} events of ${count(users)} users. `, notes.join(" ")),
    !ranking.length && !ratings.length && note("There was too little data to hold any out, so there are no figures."),
    figures(report, RANKING, "Ranking: NDCG@10 in percent, higher is better", "Popularity"),
    figures(report, RATINGS, "Ratings: RMSE, lower is better", "Item average"),
    chart && [
      h("h3", {}, "Learning curve", h("small", {}, "ETL's validation score against a sample of the catalog")),
      chart,
    ],
  );
}

function figures(report, { part, figure, baseline, format }, title, baselineName) {
  const rows = report[part].map((entry) => {
    const { value, high } = entry.model[figure];
    return [
      [entry.domain, " ", h("small", {}, GROUPS[entry.group])],
      count(entry.cases),
      [h("b", {}, format(value)), high !== null && h("small", {}, ` ± ${format(high - value)}`)],
      ...[baseline, "single_domain"].map((who) => (entry[who] ? format(entry[who][figure].value) : "–")),
      entry.versus_single_domain ? badge(...HELP[entry.versus_single_domain]) : "–",
    ];
  });
  const header = ["Users", "Cases", "This model", baselineName, "Single domain", "Do other domains help?"];
  return rows.length > 0 && [h("h3", {}, title), table(title, header, rows)];
}
