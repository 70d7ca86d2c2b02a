// Builds elements, and brings the page in line with them. A string always becomes a text node, and never markup.

export function h(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function fill(element, attributes, children) {
  element.handlers = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[name] = element.handlers[name] = value;
    else if (value !== false && value != null) set(element, name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

function set(element, name, value) {
  if (name === "style")
    element.style.cssText = value; // the page's policy allows no style attribute
  else element.setAttribute(name, value);
}

/**
 * Gives an element the children of `wanted`. Those of the same tag and `data-key` stay and are changed in place, so the
 * focus, typed text, an open disclosure and a click that is under way all survive.
 */
export function patch(element, wanted) {
  const kind = (node) => `${node.nodeName} ${node.dataset?.key}`;
  const upcoming = [...wanted.childNodes];
  let old = element.firstChild;
  const drop = () => {
    const next = old.nextSibling;
    old.remove();
    old = next;
  };
  for (const [place, fresh] of upcoming.entries()) {
    while (old && !upcoming.some((each, n) => n >= place && kind(each) === kind(old))) drop();
    if (old && kind(old) === kind(fresh)) {
      update(old, fresh);
      old = old.nextSibling;
    } else element.insertBefore(fresh, old);
  }
  while (old) drop();
}

function update(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  const { value, checked } = fresh;
  const hasNewValue = old.nodeName === "SELECT" || old.getAttribute("value") !== fresh.getAttribute("value");
  for (const name of old.getAttributeNames())
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) set(old, name, value);
  for (const name in { ...old.handlers, ...fresh.handlers }) old[name] = fresh.handlers[name] ?? null;
  old.handlers = fresh.handlers;
  patch(old, fresh);
  if (old.matches("input, select") && hasNewValue && old.value !== value) old.value = value;
  if (old.matches("input")) old.checked = checked;
}
