// Chooses whose lists a page shows. The guest is the user "".

import { address, go, link } from "./address.js";
import { use } from "./answers.js";
import { get, send } from "./api.js";
import { h } from "./dom.js";
import { chip, field, notice } from "./parts.js";

/** The sample depends on the log, so it is asked for once, and the first choice goes into the address. */
export function sampleUsers() {
  const answer = use(get("admin/sample-users"), { age: 3_600_000 });
  if (answer.data && address().user === undefined) {
    queueMicrotask(() => go({ user: answer.data.users[0]?.user_id ?? "" }, { replace: true }));
    return {};
  }
  return answer;
}

export function customerPicker(samples, user) {
  const sample = ({ user_id, events }) => {
    const names = Object.keys(events ?? {});
    const about = !user_id ? "no history" : names.length === 1 ? `${names[0]} only` : `${names.length} domains`;
    const href = link({ user: user_id, added: null, item: null });
    return chip(href, user_id === user, h("bdi", {}, user_id || "Guest"), " ", h("small", {}, about));
  };
  const onsubmit = async (event) => {
    event.preventDefault();
    const typed = event.target.querySelector("input").value;
    // An id may have spaces at its ends, but mostly they come from pasting.
    const isMeant =
      typed !== typed.trim() &&
      (await send(get("history", { user_id: typed, k: 1 })).catch(() => null))?.domains.length;
    go({ user: isMeant ? typed : typed.trim(), added: null, item: null });
  };
  const input = h("input", { autocomplete: "off", maxlength: 256, value: user });
  return [
    h(
      "div",
      { class: "chips", role: "group", "aria-label": "Sample users" },
      [...samples, { user_id: "" }].map(sample),
    ),
    h("form", { class: "row end", onsubmit }, field("User id", input, { class: "grows" }), h("button", {}, "Show")),
  ];
}

export function unknownCustomer(user, history) {
  return (
    history.data?.domains?.length === 0 &&
    notice("", "No event has the user id “", h("bdi", {}, user), "”. These are the lists that any guest gets.")
  );
}
