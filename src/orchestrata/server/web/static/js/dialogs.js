// Forms over the page, and messages at its foot.

import { fill, h, prose } from "./dom.js";
import { icon } from "./icons.js";

const TOAST_MS = 12_000;
export const toasts = h(".toasts", { role: "status" });

export function toast(error) {
  const close = h(
    "button.quiet",
    { "aria-label": "Dismiss", onclick: () => note.remove() },
    icon("close"),
  );
  const note = h(".toast", icon("warning"), h("p", prose(error.message)), close);
  toasts.append(note);
  setTimeout(() => note.remove(), TOAST_MS);
}

/** Control or Command with Enter sends a form from within a text area. */
export function sendOnEnter(event) {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    event.currentTarget.requestSubmit();
  }
}

/** A form that is sent once at a time. If that fails it says why, and keeps what was typed. */
export function form(selector, submit, body, buttons) {
  const problem = h("p.problem", { role: "alert" });
  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    fill(problem);
    try {
      await submit(Object.fromEntries(new FormData(element)));
    } catch (error) {
      if (element.checkVisibility()) fill(problem, prose(error.message));
      else toast(error);
    }
    element.ariaBusy = "false";
  }
  const element = h(
    selector,
    { onsubmit, onkeydown: sendOnEnter },
    body,
    problem,
    h("footer", buttons),
  );
  return element;
}

/** Resolves when it closes: with what `submit` gave, or with nothing. */
export function dialog({ title, body, label, submit, look = "primary", wide = false }) {
  return new Promise((resolve) => {
    const close = () => element.close();
    const send = async (values) => {
      resolve(await submit(values));
      close();
    };
    const buttons = [
      h("button", { type: "button", onclick: close }, submit ? "Cancel" : "Close"),
      submit && h(`button.${look}`, { type: "submit" }, label),
    ];
    const onclose = () => {
      element.remove();
      resolve();
    };
    const content = form("form", send, [h("h2", title), body], buttons);
    const element = h(`dialog.${wide ? "wide" : ""}`, { "aria-label": title, onclose }, content);
    document.body.append(element);
    element.showModal();
    (element.querySelector("textarea, input") ?? element.querySelector("[type=submit]"))?.focus();
  });
}

const drafts = new Map();

/** Its text outlives it, until `forget` is called. */
export function draftArea(key, attributes) {
  const area = h("textarea", {
    ...attributes,
    "data-key": key,
    oninput: () => drafts.set(key, area.value),
  });
  area.value = drafts.get(key) ?? "";
  area.forget = () => {
    drafts.delete(key);
    area.value = "";
  };
  return area;
}
