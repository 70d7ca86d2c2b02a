// What is stored: what needs attention, counts, events over time, ratings, and the users that domains share.

import { use } from "./answers.js";
import { get } from "./api.js";
import { attentionCard } from "./attention.js";
import { barChart, lineChart } from "./charts.js";
import { h } from "./dom.js";
import { card, count, curl, gettingStarted, moment, note, table, when } from "./parts.js";

const DAY = 86_400_000;
const MOST_POINTS = 120;
const MOST_BARS = 12;
const STRAY_SHARE = 0.05; // of the events, which may be left off the timeline if they lie far from the others

export function dataPage() {
  const request = get("admin/stats");
  const view = (stats) => {
    const { events, domains, computed_at, is_current } = stats;
    if (!events && !is_current) return note("Events have arrived, and will be shown once they are counted.");
    if (!domains.length) return gettingStarted();
    const counts = domains.map((each) => [
      each.domain,
      ...[each.events, each.users, each.items, each.catalog_items].map(count),
    ]);
    return [
      attentionCard(stats),
      h(
        "div",
        { class: "halves" },
        card(
          `${count(events)} events`,
          table("Counts", ["Domain", "Events", "Users", "Items", "In the catalog"], counts),
          !is_current && note(`The events since ${moment(computed_at)} are still being counted.`),
          curl(request),
        ),
        card("Shared users", sharedUsers(domains)),
      ),
      events > 0 && timeline(domains),
      domains.some((each) => Object.keys(each.ratings).length) &&
        card("Ratings", h("div", { class: "columns" }, domains.map(ratings))),
    ];
  };
  return when(use(request, { age: ({ is_current }) => (is_current ? 5_000 : 1_000) }), view);
}

function sharedUsers(domains) {
  if (domains.length < 2) return note("There is only one domain.");
  const cell = (row, { domain }) => {
    const shared = row.shared_users[domain] ?? 0;
    return domain === row.domain
      ? "–"
      : [count(shared), " ", h("small", {}, `${Math.round((100 * shared) / (row.users || 1))}%`)];
  };
  const rows = domains.map((row) => [row.domain, ...domains.map((column) => cell(row, column))]);
  return [
    table("Shared users", ["Users of", ...domains.map(({ domain }) => `also in ${domain}`)], rows),
    note("These users show what a taste in one domain means in another."),
  ];
}

/** How many of some [day, events] lie before a gap that is longer than all that follows, if their events are few. */
function strayDays(counts, total) {
  let [strays, before] = [0, 0];
  for (const [n, [day, events]] of counts.entries()) {
    if (before > Math.max(STRAY_SHARE * total, 1)) break;
    if (n && Math.abs(day - counts[n - 1][0]) > Math.max(Math.abs(counts.at(-1)[0] - day), 90 * DAY)) strays = n;
    before += events;
  }
  return strays;
}

/** The sorted days that have events, without strays at either end, and how many events those have. */
function usualDays(domains) {
  const sum = (counts) => counts.reduce((total, [, events]) => total + events, 0);
  const all = domains.flatMap((each) => Object.entries(each.days).map(([day, events]) => [Date.parse(day), events]));
  const later = all.sort((a, b) => a[0] - b[0]).slice(strayDays(all, sum(all)));
  const usual = later.slice(0, later.length - strayDays(later.toReversed(), sum(all)));
  return [usual.map(([day]) => day), sum(all) - sum(usual)];
}

function timeline(domains) {
  const [days, strays] = usualDays(domains);
  const span = (days.at(-1) - days[0]) / DAY + 1;
  const step = span <= MOST_POINTS ? 1 : 7 * Math.ceil(span / 7 / MOST_POINTS);
  const periods = Math.floor(span / step);
  // Periods are counted back from the last day, and only whole ones are drawn, so that none shows a false drop.
  const period = (time) => periods - 1 - Math.floor((days.at(-1) - time) / DAY / step);
  const series = domains.map(({ domain, days: own }) => {
    const values = Array(periods).fill(0);
    for (const [day, events] of Object.entries(own))
      if (period(Date.parse(day)) in values) values[period(Date.parse(day))] += events;
    return { name: domain, values };
  });
  const date = (n) => new Date(days.at(-1) - (periods - 1 - n) * step * DAY).toISOString().slice(0, 10);
  const title = `Events ${{ 1: "a day", 7: "a week" }[step] ?? `in ${step / 7} weeks`}`;
  return card(
    title,
    lineChart(
      title,
      series[0].values.map((_, n) => date(n)),
      series,
    ),
    note(
      "An event with no time, or an impossible one, counts on the day that it arrived.",
      strays > 0 && ` ${count(strays)} that lie far from the others are not shown.`,
    ),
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
