// Building elements. A string only ever becomes a text node, so none can become markup.

const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/gu;
const UNSEEN = /[^\P{C}\n\t]|[^\P{Z} ]|\p{Default_Ignorable_Code_Point}/gu;

function spelt(character) {
  const code = character.codePointAt(0).toString(16);
  if (character === "\r") return "\\r";
  return code.length > 2 ? `\\u${code.padStart(4, "0")}` : `\\x${code.padStart(2, "0")}`;
}

/** Spells out what would steer a terminal or turn text around. */
export const printable = (text) => text.replaceAll("\r\n", "\n").replace(CONTROLS, spelt);

/** For commands and code: whatever cannot be seen is spelt out and marked. */
export function visible(text) {
  const unseen = text.match(UNSEEN) ?? [];
  const mark = (place) => place < unseen.length && h("span.unseen", spelt(unseen[place]));
  return text.split(UNSEEN).flatMap((part, place) => [part, mark(place)]);
}

/** Our own messages put commands between backticks. */
export function prose(text) {
  return text.split(/`([^`\n]+)`/).map((part, place) => (place % 2 ? h("code", part) : part));
}

function nodes(children) {
  return children
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : printable(String(child))));
}

export function fill(element, ...children) {
  element.replaceChildren(...nodes(children));
  return element;
}

function build(create, selector, children) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag || "div");
  if (classes.length) element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value == null) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** `h("a.row", {href}, "text")`. The attributes are optional, and false children are dropped. */
export function h(selector, ...children) {
  return build((tag) => document.createElement(tag), selector, children);
}

export function svg(selector, ...children) {
  return build(
    (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag),
    selector,
    children,
  );
}

/** Whatever had the focus has it again afterwards, if an element has its `data-key`. */
export function keepingFocus(within, change) {
  const key = within.contains(document.activeElement) && document.activeElement.dataset.key;
  change();
  if (key && !within.contains(document.activeElement)) {
    within.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
  }
}

const drawn = new WeakMap();

/** Draws each item, but leaves alone those that have not changed, with what is typed in them. */
export function patch(parent, items, draw, signature = JSON.stringify) {
  const before = drawn.get(parent) ?? new Map();
  const after = new Map();
  for (const item of items) {
    const key = signature(item);
    after.set(key, before.get(key) ?? draw(item));
  }
  drawn.set(parent, after);
  keepingFocus(parent, () => {
    const kept = new Set(after.values());
    for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
    [...kept].forEach((child, place) => {
      if (parent.children[place] !== child)
        parent.insertBefore(child, parent.children[place] ?? null);
    });
  });
}
