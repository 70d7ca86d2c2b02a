// Signs in, and draws the page that the address names.

import { address, go } from "./address.js";
import { lastRefusal, withAnswers } from "./answers.js";
import { isSignedIn, redeem, signIn, signOut } from "./api.js";
import { dataPage } from "./data.js";
import { h, patch } from "./dom.js";
import { explorePage } from "./explore.js";
import { modelsPage } from "./models.js";
import { card, failure, field, note } from "./parts.js";
import { placementsPage } from "./placements.js";
import { resultsPage } from "./results.js";

const PAGES = new Map([
  ["explore", explorePage],
  ["placements", placementsPage],
  ["results", resultsPage],
  ["data", dataPage],
  ["models", modelsPage],
]);
const [main, nav, signOutButton] = ["main", "nav", "#sign-out"].map((selector) => document.querySelector(selector));
let signInError = null;

function draw() {
  const hadFocus = main.contains(document.activeElement);
  nav.hidden = signOutButton.hidden = !isSignedIn();
  patch(main, h("main", {}, withAnswers(isSignedIn() ? page : signInForm)));
  if (!main.contains(document.activeElement))
    (main.querySelector("#key") ?? (hadFocus ? main : null))?.focus({ preventScroll: true });
}

function page() {
  const name = PAGES.has(address().page) ? address().page : "explore";
  for (const link of nav.children) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  const [title, refusal] = [nav.querySelector("[aria-current]").textContent, lastRefusal()];
  document.title = `${title} · crossrec`;
  let content;
  try {
    content = PAGES.get(name)(address());
  } catch (error) {
    content = failure(new Error(`This view cannot be shown. Is its address whole? (${error.message})`));
    console.error(error);
  }
  return [
    h("h1", { class: "unseen" }, title),
    h("div", { class: "refusal" }, refusal && failure(refusal)),
    h("div", { "data-key": name }, content),
  ];
}

function signInForm() {
  // With no name, the field cannot be submitted into a URL.
  const key = h("input", { id: "key", type: "password", autocomplete: "current-password", required: true });
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(signIn(event.target.querySelector("input").value.trim()));
  };
  const form = h(
    "form",
    { class: "row end", onsubmit },
    field("Admin key", key, { class: "grows" }),
    h("button", { class: "primary" }, "Sign in"),
  );
  const where = note(
    "It is ",
    h("code", {}, "CROSSREC_ADMIN_KEY"),
    ", or was generated into ",
    h("code", {}, ".crossrec/keys.json"),
    ". This tab keeps it until it closes.",
  );
  document.title = "Sign in · crossrec";
  return h(
    "div",
    { class: "narrow", "data-key": "sign-in" },
    card("Sign in", form, signInError && failure(signInError), where),
  );
}

async function attempt(signingIn) {
  signInError = await signingIn.then(
    () => null,
    (error) => error,
  );
  draw();
}

function route() {
  const { ticket } = address();
  if (!ticket) return draw();
  if (!isSignedIn()) attempt(redeem(ticket));
  go({ ticket: null }, { replace: true });
}

signOutButton.addEventListener("click", () => signOut());
addEventListener("signout", ({ detail }) => ((signInError = detail && new Error(detail)), draw()));
addEventListener("answers", draw);
addEventListener("hashchange", route);
// A browser keeps a page that was left, and would show it on Back even after a sign-out.
addEventListener("pagehide", () =>
  patch(
    main,
    h(
      "main",
      {},
      withAnswers(() => []),
    ),
  ),
);
addEventListener("pageshow", route);
route();
