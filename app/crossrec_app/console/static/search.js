// Finds items by title or id. The arrow keys move through the matches, and Enter takes one.

import { address, go } from "./address.js";
import { sendAll, use } from "./answers.js";
import { get, post } from "./api.js";
import { h } from "./dom.js";
import { keyOf, nameOf } from "./items.js";
import { badge, field, note, when } from "./parts.js";

const [FIRST_PAGE, LARGEST_PAGE, PAUSE] = [5, 1_000, 150];
const UNKNOWN_SCORE = -1e9;
const CLOSED = { search: null, matches: null };
let typing;

/** `choose` gets the item, and the changes to the address that close the search. */
export function searchBox(label, domains, choose) {
  const { search = "", matches } = address();
  const limit = Math.min(Number(matches) || FIRST_PAGE, LARGEST_PAGE);
  const take = (box, item) => {
    const input = box.closest(".search").querySelector("input");
    clearTimeout(typing);
    input.value = "";
    input.focus();
    if (item) choose(item, CLOSED);
    else go(CLOSED, { replace: true });
  };
  const oninput = ({ target }) => {
    clearTimeout(typing);
    typing = setTimeout(() => go({ ...CLOSED, search: target.value || null }, { replace: true }), PAUSE);
  };
  const onkeydown = async (event) => {
    const [box, step] = [event.currentTarget, { ArrowDown: 1, ArrowUp: -1 }[event.key]];
    const stops = [...box.querySelectorAll("input, button")];
    if (step) (event.preventDefault(), stops[stops.indexOf(event.target) + step]?.focus());
    if (event.key === "Escape") take(box);
    if (event.key === "Enter" && event.target === stops[0] && stops[0].value.trim()) {
      event.preventDefault();
      // Asks again, since the matches on show may be those of fewer letters.
      const pages = await sendAll(requests(domains, stops[0].value.trim(), 1)).catch(() => []);
      const [first] = inTurns(pages, stops[0].value.trim());
      if (first) take(box, first);
    }
  };
  const line = (item) => {
    const content = [
      h("span", { class: "grows" }, nameOf(item), item.title && h("small", {}, item.item_id)),
      badge(item.domain),
    ];
    const onclick = ({ target, detail }) => detail <= 1 && take(target, item);
    return h("li", { "data-key": keyOf(item) }, h("button", { type: "button", class: "match", onclick }, content));
  };
  const results = (pages) => {
    const found = inTurns(pages, search.trim());
    const more = pages.some((page) => page.next_cursor) && limit < LARGEST_PAGE;
    const showMore = () => go({ matches: 4 * limit }, { replace: true });
    return [
      found.length
        ? h("ul", { class: "items" }, found.map(line))
        : note("No title holds that text, and no item has that id."),
      more && h("button", { type: "button", class: "match", onclick: showMore }, "There are more matches. Show more"),
    ];
  };
  const answer = search.trim() && use(requests(domains, search.trim(), limit), { series: "search" });
  const input = h("input", { type: "search", autocomplete: "off", maxlength: 200, oninput });
  input.value = search;
  return h(
    "div",
    { class: "search", "data-key": "search", onkeydown },
    field(label, input),
    answer && h("div", { class: "found card", tabindex: -1 }, when(answer, results)),
  );
}

/** A page of the catalog for each domain. Re-ranking tells whether the text is an id that only events have. */
function requests(domains, search, limit) {
  return domains.flatMap(({ domain }) => [
    get("items", { domain, search, limit }),
    post("rerank", { domain, item_ids: [search] }),
  ]);
}

/** The item with that id, and then each domain's matches in turn. */
function inTurns(pages, search) {
  const ranked = pages.flatMap(({ items }) =>
    items.map((item, place) => ({ item, place: item.item_id === search ? -1 : place })),
  );
  const known = ranked.filter(({ item }) => item.score !== UNKNOWN_SCORE).sort((a, b) => a.place - b.place);
  return [...new Map(known.map(({ item }) => [keyOf(item), item])).values()];
}
