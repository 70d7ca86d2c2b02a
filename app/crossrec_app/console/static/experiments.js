// Starts, reads and stops experiments.

import { go, link, parsed } from "./address.js";
import { use } from "./answers.js";
import { get, post } from "./api.js";
import { intervalChart, percent } from "./charts.js";
import { h } from "./dom.js";
import {
  action,
  badge,
  card,
  checkbox,
  chip,
  count,
  curl,
  field,
  moment,
  money,
  note,
  notice,
  select,
  table,
  when,
} from "./parts.js";

const TONES = { better: "good", worse: "bad" };
const METRICS = [
  ["revenue", "Revenue per user"],
  ["purchases", "Purchases per user"],
];

/** An `experiment` of "" in the address is a new one. */
export function experimentCards(at) {
  const view = ({ experiments }) => {
    const chosen = at.experiment ?? experiments[0]?.name ?? "";
    const tab = (name, ...content) => chip(link({ experiment: name, plan: null }), name === chosen, content);
    const tabs = experiments.map(({ name, status }) => tab(name, name, " ", h("small", {}, status)));
    return [
      h("div", { class: "chips title" }, tabs, tab("", "+ New")),
      h("div", { "data-key": chosen }, chosen ? report(chosen) : form(parsed(at.plan, {}))),
    ];
  };
  return card("Experiments", when(use(get("admin/experiments")), view));
}

function report(name) {
  const path = `admin/experiments/${encodeURIComponent(name)}`;
  return when(use(get(path)), ({ placement, interleave, started_at, stopped_at, generated, result }) => {
    const { metric, arms, verdict, left_out, sizes_fit } = result;
    const tone = sizes_fit
      ? (TONES[["better", "worse"].find((each) => arms.some(({ finding }) => finding === each))] ?? "plain")
      : "bad";
    const columns = interleave
      ? { Users: "users", Clicks: "clicks" }
      : { Users: "users", Buyers: "buyers", Purchases: "purchases", Revenue: "revenue" };
    const cells = (arm) => Object.values(columns).map((key) => (key === "revenue" ? money : count)(arm[key]));
    const lifts = arms
      .filter((arm) => arm.lifts[metric])
      .map((arm) => ({ name: arm.name, tone: TONES[arm.finding], ...arm.lifts[metric] }));
    const stop = post(`${path}/stop`);
    return [
      notice(tone, verdict),
      lifts.length > 0 && [
        h("h3", {}, `Lift in ${metric} over ${arms[0].name}`, h("small", {}, "with its 95% interval")),
        intervalChart(lifts),
      ],
      table(
        "Arms",
        ["Arm", ...Object.keys(columns), "Lift"],
        arms.map((arm) => [arm.name, ...cells(arm), arm.lifts[metric] ? percent(arm.lifts[metric].estimate) : "–"]),
      ),
      h(
        "div",
        { class: "row buttons" },
        h(
          "small",
          { class: "grows" },
          generated && [badge("generated"), " "],
          `${interleave ? "Interleaved on" : "On"} ${placement}, from ${moment(started_at)}${stopped_at ? ` to ${moment(stopped_at)}` : ""}.`,
          left_out > 0 && ` ${count(left_out)} users were in two arms, and are left out.`,
        ),
        !stopped_at && action("Stop", stop, { question: `Stop ${name}? It cannot be started again.` }),
      ),
      curl(get(path), !stopped_at && stop),
    ];
  });
}

function form(draft) {
  return when([use(get("admin/placements")), use(get("admin/models"))], ({ placements }, { models }) => {
    if (!placements.length)
      return note("An experiment runs on a placement. ", h("a", { href: "#placements" }, "Save one"), " first.");
    const plan = {
      name: "",
      placement: placements[0].name,
      first: "bestsellers",
      second: "as saved",
      metric: "revenue",
      ...draft,
    };
    const set = (key) => (value) => go({ experiment: "", plan: { ...draft, [key]: value } }, { replace: true });
    const choices = armChoices(placements, models, plan.placement);
    const arm = (key) => ({ name: key.slice(0, 64), ...choices.get(key)?.arm });
    const options = [...choices].map(([key, { text }]) => [key, text]);
    const { name, placement, metric, interleave = false } = plan;
    const start = post("admin/experiments", {
      name,
      placement,
      arms: [arm(plan.first), arm(plan.second)],
      metric,
      interleave,
    });
    const then = () => go({ experiment: name.trim().toLowerCase(), plan: null });
    return [
      h(
        "div",
        { class: "columns form" },
        field("Name", h("input", { value: name, maxlength: 64, oninput: ({ target }) => set("name")(target.value) })),
        select(
          "Placement",
          placements.map(({ name }) => [name, name]),
          placement,
          set("placement"),
        ),
        select("Judge by", interleave ? [[metric, "Clicks"]] : METRICS, metric, set("metric")),
        select("Half of the users get", options, plan.first, set("first")),
        select("The other half gets", options, plan.second, set("second")),
      ),
      h(
        "div",
        { class: "row buttons" },
        action("Start", start, { class: "primary", disabled: !name.trim(), then }),
        checkbox("Interleave: mix both in every list, which needs far fewer users", interleave, set("interleave")),
      ),
      curl(start),
    ];
  });
}

/** By the name that the arm gets. */
function armChoices(placements, models, tested) {
  const own = placements.find(({ name }) => name === tested)?.controls ?? {};
  // Each control of the tested placement that the other lacks is set back, or it would still apply.
  const blank = {
    filter: null,
    boosts: [],
    pins: [],
    max_per: {},
    categories: [],
    exclude_categories: [],
    exclude: [],
    diversity: 0,
    new_items: 0,
  };
  const cleared = Object.fromEntries(Object.entries(blank).filter(([name]) => name in own));
  return new Map([
    ["as saved", { text: "The placement as it is" }],
    ["bestsellers", { text: "Plain bestsellers", arm: { bestsellers: true } }],
    ["external", { text: "The shop's own list", arm: { external: true } }],
    ...placements
      .filter(({ name }) => name !== tested)
      .map(({ name, controls }) => [
        `rules of ${name}`,
        { text: `The rules of ${name}`, arm: { controls: { ...cleared, ...controls } } },
      ]),
    ...models.map(({ version }) => [version, { text: `Version ${version}`, arm: { model_version: version } }]),
  ]);
}
