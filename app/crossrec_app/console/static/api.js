// Calls the public API. The key lasts as long as the tab, and travels only in a header.

import { commands, h } from "./dom.js";

const STORED = "crossrec-admin-key";

export const isSignedIn = () => sessionStorage.getItem(STORED) !== null;

export async function signIn(key) {
  if (!/^[\x20-\xff]+$/.test(key)) throw new Error("That is not the admin key.");
  await send(get("admin/jobs"), key);
  sessionStorage.setItem(STORED, key);
}

export function signOut() {
  sessionStorage.removeItem(STORED);
  dispatchEvent(new Event("signout"));
}

export function get(path, query = {}) {
  const url = new URL(`v1/${path}`, location.href);
  url.search = new URLSearchParams(query);
  return { method: "GET", url };
}

export function post(path, body) {
  return { ...get(path), method: "POST", body: JSON.stringify(body) };
}

export async function send({ method, url, body }, key = sessionStorage.getItem(STORED)) {
  const headers = { Authorization: `Bearer ${key}`, ...(body && { "Content-Type": "application/json" }) };
  const response = await fetch(url, { method, headers, body, cache: "no-store" }).catch(() => {
    throw new Error("The service does not answer.");
  });
  if (response.ok) return response.json();
  if (response.status === 401 && isSignedIn()) signOut();
  if (response.status === 401) throw new Error("That is not the admin key.");
  if (response.status === 403) throw new Error("That is the API key. The console needs the admin key.");
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The service answered with status ${response.status}.`);
}

/** The same requests for a shell, with the key left to a variable. */
export function curl(...requests) {
  const quoted = (text) => `'${String(text).replaceAll("'", "'\\''")}'`;
  const lines = requests.map(({ method, url, body }) => {
    const sending = body ? ` --json ${quoted(body)}` : method === "POST" ? " -X POST" : "";
    return `curl -H "Authorization: Bearer $KEY" ${quoted(url)}${sending}`;
  });
  return h("details", {}, h("summary", {}, "curl"), commands(...lines));
}
