// Holds the service's answers to the requests that the present view makes, and keeps them fresh.
//
// A view is a function of the address and these answers. It is drawn again whenever either changes. An answer goes by
// its request, so one customer's data can never stand under another's id.

import { send } from "./api.js";

const [USUAL_AGE, TICK] = [5_000, 250]; // ms
const entries = new Map();
let used = new Set();
let refusal = null;

const changed = () => dispatchEvent(new Event("answers"));
export const sendAll = (request) => (Array.isArray(request) ? Promise.all(request.map(sendAll)) : send(request));

/**
 * `{data}`, `{error}` or, while it is loading, neither. A list of requests gets a list as its data, once all are answered.
 *
 * `age` is how old the answer may get, or a function of its data that says so. Requests of the same `series` differ only
 * in a detail, such as a filter that is being typed, so the last answer stays as `{data, outdated}` until the next comes.
 */
export function use(request, { age = USUAL_AGE, series } = {}) {
  const key = JSON.stringify(request);
  if (!entries.has(key)) {
    const earlier = series && [...entries.values()].findLast((each) => each.series === series)?.answer.data;
    entries.set(key, { request, age, series, answer: earlier ? { data: earlier, outdated: true } : {} });
    load(entries.get(key));
  }
  used.add(key);
  return entries.get(key).answer;
}

/** Calls a view, and forgets the answers that it no longer uses. */
export function withAnswers(view) {
  used = new Set();
  const content = view();
  for (const key of entries.keys()) if (!used.has(key)) entries.delete(key);
  return content;
}

export const refresh = () => Promise.all([...entries.values()].map(load));

/** Sends a request that changes something, and refreshes the view. Resolves to whether it was accepted. */
export async function act(request) {
  refusal = await Promise.resolve(request)
    .then(send)
    .then(
      () => null,
      (error) => ({ error, address: location.hash }),
    );
  await refresh();
  return !refusal;
}

/** Why the last action failed, as long as the view is the same. */
export const lastRefusal = () => (refusal?.address === location.hash ? refusal.error : null);

async function load(entry) {
  const turn = (entry.turn = Symbol());
  entry.dueAt = Infinity;
  const answer = await sendAll(entry.request).then(
    (data) => ({ data }),
    (error) => ({ error }),
  );
  if (entry.turn !== turn) return;
  const age = answer.error ? USUAL_AGE : typeof entry.age === "number" ? entry.age : entry.age(answer.data);
  // Due times fall on one beat, so that a history and the lists beside it are renewed together.
  Object.assign(entry, { answer, dueAt: Math.ceil((Date.now() + 1) / age) * age });
  changed();
}

setInterval(() => {
  for (const entry of document.hidden ? [] : entries.values()) if (entry.dueAt <= Date.now()) load(entry);
}, TICK);
