// What is stored: counts, events over time, ratings, and the users that domains share.

import { curl, get, send } from "./api.js";
import { barChart, lineChart } from "./charts.js";
import { card, count, gettingStarted, h, loaded, moment, note, table } from "./dom.js";

const DAY = 86_400_000;
const MOST_POINTS = 120;
const MOST_BARS = 12;

export function dataPage() {
  const request = get("admin/stats");
  return loaded(async () => {
    const { events, domains, unknown_types, computed_at } = await send(request);
    if (!events) return gettingStarted();
    const unknown = Object.entries(unknown_types).map(([type, number]) => `${type} (${count(number)})`);
    const counts = domains.map((each) => [
      each.domain,
      ...[each.events, each.users, each.items, each.catalog_items].map(count),
    ]);
    return [
      unknown.length > 0 &&
        h(
          "p",
          { class: "notice" },
          `These event types have no weight, so training ignores them: ${unknown.join(", ")}.`,
        ),
      h(
        "div",
        { class: "halves" },
        card(
          `${count(events)} events`,
          table("Counts", ["Domain", "Events", "Users", "Items", "In the catalog"], counts),
          note(`Counted on ${moment(computed_at)}.`),
          curl(request),
        ),
        card("Shared users", sharedUsers(domains)),
      ),
      timeline(domains),
      card("Ratings", h("div", { class: "columns" }, domains.map(ratings))),
    ];
  }, "Counting the events. The first count of a large log takes a minute or two…");
}

function sharedUsers(domains) {
  if (domains.length < 2) return note("There is only one domain.");
  const cell = (row, { domain }) => {
    const shared = row.shared_users[domain];
    return domain === row.domain
      ? "–"
      : [count(shared), " ", h("small", {}, `${Math.round((100 * shared) / (row.users || 1))}%`)];
  };
  const rows = domains.map((row) => [row.domain, ...domains.map((column) => cell(row, column))]);
  return [
    table("Shared users", ["Users of", ...domains.map(({ domain }) => `also in ${domain}`)], rows),
    note("Only through these users can one domain tell of another."),
  ];
}

function timeline(domains) {
  const days = domains
    .flatMap((each) => Object.keys(each.days))
    .map(Date.parse)
    .sort((a, b) => a - b);
  const span = (days.at(-1) - days[0]) / DAY + 1;
  const step = span <= MOST_POINTS ? 1 : 7 * Math.ceil(span / 7 / MOST_POINTS);
  const periods = Math.ceil(span / step);
  // Periods are counted back from the last day, so that the latest is a whole one and shows no false drop.
  const period = (time) => periods - 1 - Math.floor((days.at(-1) - time) / DAY / step);
  const series = domains.map(({ domain, days }) => {
    const values = Array(periods).fill(0);
    for (const [day, events] of Object.entries(days)) values[period(Date.parse(day))] += events;
    return { name: domain, values };
  });
  const date = (n) => new Date(n ? days.at(-1) - (periods - 1 - n) * step * DAY : days[0]).toISOString().slice(0, 10);
  const title = `Events ${{ 1: "a day", 7: "a week" }[step] ?? `in ${step / 7} weeks`}`;
  return card(
    title,
    lineChart(
      title,
      series[0].values.map((_, n) => date(n)),
      series,
    ),
    note("An event with no time counts on the day that it arrived."),
  );
}

function ratings({ domain, ratings }, color) {
  const counts = Object.entries(ratings)
    .map(([rating, number]) => [Number(rating), number])
    .sort((a, b) => b[0] - a[0]);
  return h("div", {}, h("h3", {}, domain), counts.length ? barChart(binned(counts), color) : note("No ratings."));
}

function binned(counts) {
  if (counts.length <= MOST_BARS) return counts;
  const rough = (counts[0][0] - counts.at(-1)[0]) / (MOST_BARS - 1);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const width = unit * [1, 2, 5, 10].find((step) => step * unit >= rough);
  const bins = new Map();
  for (const [rating, number] of counts) {
    const label = `from ${Number((Math.floor(rating / width + 1e-9) * width).toPrecision(6))}`;
    bins.set(label, (bins.get(label) ?? 0) + number);
  }
  return [...bins];
}
