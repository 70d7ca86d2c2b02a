// Signs in, and shows the page that the address names: #page?its=parameters

import { isSignedIn, signIn, signOut } from "./api.js";
import { dataPage } from "./data.js";
import { card, failure, h, note, show } from "./dom.js";
import { explorePage } from "./explore.js";
import { modelsPage } from "./models.js";

const PAGES = new Map([
  ["explore", explorePage],
  ["data", dataPage],
  ["models", modelsPage],
]);
const [main, nav, signOutButton] = ["main", "nav", "#sign-out"].map((selector) => document.querySelector(selector));

async function route() {
  const [name, query] = location.hash.slice(1).split(/\?(.*)/s);
  const parameters = new URLSearchParams(query);
  let refusal;
  if (parameters.has("key")) {
    // The demo's link. A browser sends no fragment to a server, and this takes it out of the address.
    history.replaceState(null, "", `#${name}`);
    await signIn(parameters.get("key")).catch((error) => (refusal = error));
  }
  nav.hidden = signOutButton.hidden = !isSignedIn();
  if (!isSignedIn()) return showSignIn(refusal);
  const page = PAGES.has(name) ? name : "explore";
  for (const link of nav.children) link.ariaCurrent = link.hash === `#${page}` ? "page" : null;
  const title = nav.querySelector("[aria-current]").textContent;
  document.title = `${title} · crossrec`;
  show(main, h("h1", { class: "unseen" }, title), PAGES.get(page)(parameters));
}

function showSignIn(refusal) {
  // With no name, the field cannot be submitted into a URL.
  const key = h("input", { id: "key", type: "password", autocomplete: "current-password", required: true });
  const outcome = h("div", {}, refusal && failure(refusal));
  const submit = (event) => {
    event.preventDefault();
    signIn(key.value.trim()).then(route, (error) => show(outcome, failure(error)));
  };
  const form = h(
    "form",
    { onsubmit: submit },
    h("label", { for: "key" }, "Admin key"),
    h("div", { class: "row" }, key, h("button", { class: "primary" }, "Sign in")),
  );
  const where = note(
    "It is ",
    h("code", {}, "CROSSREC_ADMIN_KEY"),
    ", or was generated into ",
    h("code", {}, ".crossrec/keys.json"),
    ". This tab keeps it until it closes.",
  );
  document.title = "Sign in · crossrec";
  show(main, h("div", { class: "narrow" }, card("Sign in", form, outcome, where)));
  key.focus();
}

signOutButton.addEventListener("click", signOut);
addEventListener("signout", route);
addEventListener("hashchange", route);
route();
