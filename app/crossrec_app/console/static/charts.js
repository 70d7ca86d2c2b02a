// Small charts. Their labels are HTML, so that they stay readable at any width.

import { h, svg } from "./dom.js";
import { count } from "./parts.js";

const COLORS = 6;

/** `series` has {name, values}, with a value for each of the evenly spaced `labels`. */
export function lineChart(description, labels, series, { fromZero = true } = {}) {
  const all = series.flatMap(({ values }) => values);
  const bottom = fromZero ? 0 : Math.floor(Math.min(...all));
  const top = bottom + roundUp(Math.max(...all) - bottom);
  const x = (n) => (labels.length > 1 ? (100 * n) / (labels.length - 1) : 50);
  const path = ({ values }, n) => {
    const points = values.map((value, at) => `${x(at)} ${100 - (100 * (value - bottom)) / (top - bottom)}`);
    const dots = points.length < 20 && svg("path", { class: "dots", d: points.map((point) => `M${point}h0`).join("") });
    return svg("g", { class: `color-${n % COLORS}` }, svg("path", { d: `M${points.join("L")}` }), dots);
  };
  const plot = svg(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": description },
    svg("path", { class: "grid", d: "M0 0H100M0 50H100M0 100H100" }),
    series.map(path),
  );
  const ends = [...new Set([labels[0], labels.at(-1)])];
  return h(
    "figure",
    { class: "lines" },
    h(
      "div",
      { class: "scale" },
      [top, (top + bottom) / 2, bottom].map((value) => h("span", {}, count(value))),
    ),
    plot,
    h(
      "div",
      { class: "ends" },
      ends.map((label) => h("span", {}, label)),
    ),
    series.length > 1 &&
      h(
        "figcaption",
        {},
        series.map(({ name }, n) => h("span", { class: `color-${n % COLORS}` }, name)),
      ),
  );
}

/** `bars` has [label, count] pairs. */
export function barChart(bars, color) {
  const top = Math.max(...bars.map(([, value]) => value));
  const bar = ([label, value]) => {
    const fill = h("span", { class: "fill", style: `width: ${(100 * value) / top}%` });
    return [h("dt", {}, label), h("dd", {}, fill), h("dd", {}, count(value))];
  };
  return h("dl", { class: `bars color-${color % COLORS}` }, bars.map(bar));
}

export const percent = (share) => `${share < 0 ? "−" : "+"}${Math.abs(100 * share).toFixed(1)}%`;

/** `intervals` has {name, tone, low, estimate, high}, which are drawn on one scale with a line at 0. */
export function intervalChart(intervals) {
  const ends = [0, ...intervals.flatMap(({ low, high }) => [low, high])];
  const [least, width] = [Math.min(...ends), Math.max(...ends) - Math.min(...ends) || 1];
  const x = (value) => 5 + (90 * (value - least)) / width;
  const row = ({ name, tone = "", low, estimate, high }) => {
    const text = `${percent(low)} to ${percent(high)}`;
    const plot = svg(
      "svg",
      {
        class: tone,
        viewBox: "0 0 100 10",
        preserveAspectRatio: "none",
        role: "img",
        "aria-label": `${name}: ${text}`,
      },
      svg("path", { class: "zero", d: `M${x(0)} 0v10` }),
      svg("path", { d: `M${x(low)} 5H${x(high)}` }),
      svg("path", { class: "dots", d: `M${x(estimate)} 5h0` }),
    );
    return [h("dt", {}, name), h("dd", {}, plot), h("dd", {}, text)];
  };
  const zero = h("span", { style: `margin-left: ${x(0)}%` }, "0");
  return h("dl", { class: "bars intervals" }, intervals.map(row), h("dt", {}), h("dd", { class: "axis" }, zero));
}

function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value || 1));
  return unit * [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].find((step) => step * unit >= value);
}
