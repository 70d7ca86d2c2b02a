// Clicks and revenue over time for each placement, and the experiments.

import { go, link } from "./address.js";
import { use } from "./answers.js";
import { get } from "./api.js";
import { lineChart } from "./charts.js";
import { h } from "./dom.js";
import { experimentCards } from "./experiments.js";
import { badge, card, count, curl, money, note, select, table, when } from "./parts.js";

const DAY = 86_400_000;
const PERIODS = ["7", "28", "90", "365"];

export function resultsPage(at) {
  const length = PERIODS.includes(at.days) ? at.days : "28";
  const days = Array.from({ length }, (_, n) =>
    new Date(Date.now() - (length - 1 - n) * DAY).toISOString().slice(0, 10),
  );
  const request = get("admin/performance", { from: days[0] });
  const period = select(
    "Period",
    PERIODS.map((each) => [each, `The last ${each} days`]),
    length,
    (days) => go({ days }),
  );
  return [
    card(
      "What the lists earned",
      h("div", { class: "fits title" }, period),
      when(use(request), ({ placements }) => performance(placements, days, at.placement)),
      curl(request),
    ),
    experimentCards(at),
  ];
}

function performance(placements, days, chosen) {
  if (!placements.some(({ lists }) => lists)) {
    return note(
      "No list has been recorded in this period. Ask for lists with a placement, and send each one's recommendation_id with the events that it leads to.",
    );
  }
  const one = placements.find(({ name }) => name === chosen);
  const shown = one ? [one] : placements.filter(({ lists }) => lists);
  const name = (each) => [
    h(
      "a",
      { href: link({ placement: each === one ? null : each.name }), "aria-current": each === one && "true" },
      each.name,
    ),
    each.versions.some((version) => version.name === "generated") && [" ", badge("generated")],
  ];
  // Today is left out where it is not all there is, since half a day would look like a fall.
  const whole = shown.some((each) => each.days.some((day) => day.name < days.at(-1))) ? days.slice(0, -1) : days;
  const chart = (title, figure) => {
    const series = shown.map((each) => ({
      name: each.name,
      values: whole.map((day) => each.days.find(({ name }) => name === day)?.[figure] ?? 0),
    }));
    return h("div", {}, h("h3", {}, title), lineChart(title, whole, series));
  };
  return [
    figures("Placement", placements, name),
    h("div", { class: "columns" }, chart("Clicks a day", "clicks"), chart("Revenue a day", "revenue")),
    one && [figures("Version", one.versions), figures("Strategy", one.strategies)],
    note(
      "A purchase counts for a list if it follows a click within seven days. Only an experiment shows how much of it the list caused.",
    ),
  ];
}

function figures(title, rows, name = (each) => each.name ?? "none") {
  const cells = (each) => [
    name(each),
    count(each.lists),
    count(each.clicks),
    `${(100 * each.click_rate).toFixed(1)}%`,
    count(each.purchases),
    money(each.revenue),
  ];
  return table(title, [title, "Lists", "Clicks", "Click rate", "Purchases", "Revenue"], rows.map(cells));
}
