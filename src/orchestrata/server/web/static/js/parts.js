// Small pieces that several screens share.

import { h, prose } from "./dom.js";
import { icon } from "./icons.js";

export const mark = (row) => h(`span.mark.${row.tone}`, { title: row.standing }, icon(row.tone));
export const standing = (row) => h(`span.chip.${row.tone}`, icon(row.tone), row.standing);
export const labels = (row) => row.labels.map((label) => h("span.tag", label));
export const fact = (name, ...text) => h("span.fact", icon(name), h("span.clip", text));

export function proof(row) {
  if (row.verified === null) return null;
  return row.verified
    ? h(
        "span.proof.good",
        { title: "Its checks ran here, and passed" },
        icon("verified"),
        "Verified",
      )
    : h("span.proof.waiting", { title: "No check has proven it" }, icon("shield"), "Unverified");
}

export function empty(name, title, text, ...more) {
  return h(".empty", icon(name), h("h2", title), h("p", prose(text)), more);
}

export const failure = (error) => empty("warning", "That could not be shown", error.message);
export const bar = (title, ...more) => h("header.bar", h("h1", title), more);

export function field(label, control, hint) {
  return h("label.field", h("span", label), control, hint && h("small", prose(hint)));
}

/** `choices` holds values with their labels. */
export function select(attributes, choices, chosen) {
  return h(
    "select",
    attributes,
    choices.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
}

export function segments(label, choices, chosen, choose) {
  const button = ([value, text, count]) => {
    const state = { "aria-pressed": String(value === chosen), "data-key": `${label} ${value}` };
    return h(
      "button",
      { ...state, onclick: () => choose(value) },
      text,
      count != null && h("span.count", count),
    );
  };
  return h(".segments", { role: "group", "aria-label": label }, choices.map(button));
}

/** `changed` is called once the typing pauses. */
export function searchBox(label, changed, value = "") {
  let timer;
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => changed(input.value.trim()), 120);
  };
  const input = h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    maxlength: 200,
    value,
    oninput,
  });
  return h("label.search", icon("search"), input, h("kbd", "/"));
}
