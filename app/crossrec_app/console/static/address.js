// The address holds all that a view depends on, as #page?name=value. So Back, reload and a shared link need no code.

export function address() {
  const [page, query] = location.hash.slice(1).split(/\?(.*)/s);
  return { ...Object.fromEntries(new URLSearchParams(query)), page };
}

/** The present address with some changes. Null removes a name, and an object or a list is held as JSON. */
export function link(changes, from = address()) {
  const { page, ...rest } = { ...from, ...changes };
  const asText = ([name, value]) => [name, typeof value === "object" ? JSON.stringify(value) : value];
  const query = String(
    new URLSearchParams(Object.entries(rest).flatMap((each) => (each[1] == null ? [] : [asText(each)]))),
  );
  return `#${page}${query && "?"}${query}`;
}

/** With `replace`, as for each typed letter, Back does not return to the present view. */
export function go(changes, { replace = false } = {}) {
  if (link(changes) === location.hash) return;
  history[replace ? "replaceState" : "pushState"](null, "", link(changes));
  dispatchEvent(new Event("hashchange"));
}

/** What a name holds as JSON, if it is of the same kind as `blank`. Anyone can have edited the address. */
export function parsed(text, blank) {
  try {
    const value = JSON.parse(text);
    return value?.constructor === blank.constructor ? value : blank;
  } catch {
    return blank;
  }
}
