// Two small charts. Their labels are HTML, so that they stay readable at any width.

import { count, h, svg } from "./dom.js";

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
    const fill = h("span", { class: "fill" });
    fill.style.width = `${(100 * value) / top}%`;
    return [h("dt", {}, label), h("dd", {}, fill), h("dd", {}, count(value))];
  };
  return h("dl", { class: `bars color-${color % COLORS}` }, bars.map(bar));
}

function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value || 1));
  return unit * [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].find((step) => step * unit >= value);
}
