// Calls the public API. The key lasts as long as the tab, and travels only in a header.

const STORED = "crossrec-admin-key";
const PATIENCE = 20_000; // ms

export const isSignedIn = () => sessionStorage.getItem(STORED) !== null;

export async function signIn(key) {
  if (!/^[\x20-\xff]+$/.test(key)) throw new Error("That is not the admin key.");
  await send(get("admin/jobs"), key);
  sessionStorage.setItem(STORED, key);
}

/** The demo's link has a ticket, which works once, since a browser's history keeps the link. */
export async function redeem(ticket) {
  await signIn((await send({ ...post("../console/ticket"), more: { "X-Ticket": ticket } }, "")).key);
}

export function signOut(reason) {
  sessionStorage.removeItem(STORED);
  dispatchEvent(new CustomEvent("signout", { detail: reason }));
}

export function get(path, query = {}) {
  const url = new URL(`v1/${path}`, location.href);
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values ?? []].flat()) url.searchParams.append(name, value);
  }
  return { method: "GET", url };
}

export const post = (path, body, query) => ({ ...get(path, query), method: "POST", body: JSON.stringify(body) });
export const put = (path, body) => ({ ...post(path, body), method: "PUT" });
export const remove = (path, query) => ({ ...get(path, query), method: "DELETE" });

/** A refusal is thrown as an Error, whose `errors` name the fields and their causes. */
export async function send({ method, url, body, more }, key = sessionStorage.getItem(STORED)) {
  const headers = { Authorization: `Bearer ${key}`, ...(body && { "Content-Type": "application/json" }), ...more };
  const signal = AbortSignal.timeout(PATIENCE);
  const response = await fetch(url, { method, headers, body, signal, cache: "no-store" }).catch(() => {
    throw new Error("The service does not answer.");
  });
  if (response.ok) return response.status === 204 ? null : response.json();
  if (response.status === 401 && key === sessionStorage.getItem(STORED)) {
    signOut("The admin key has been changed. Sign in with the new one.");
  }
  if (response.status === 401) throw new Error("That is not the admin key.");
  if (response.status === 403) throw new Error("That is the API key. The console needs the admin key.");
  const { detail = `The service answered with status ${response.status}.`, errors } = await response
    .json()
    .catch(() => ({}));
  throw Object.assign(new Error(detail), { errors });
}
