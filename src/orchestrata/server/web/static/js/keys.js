// The keyboard's short cuts. None of them does more than go somewhere, or open a form.

import { dialog } from "./dialogs.js";
import { h } from "./dom.js";
import { newTask } from "./intent.js";
import { go } from "./router.js";

const PLACES = { i: "inbox", t: "tasks", b: "board", s: "spending", m: "memory", g: "graph" };
const HELP = [
  ["c", "New task"],
  ["j k", "Next and previous row or card"],
  ["/", "Search"],
  ["a", "To the task's first action"],
  ["1 2 3", "The task's tabs"],
  ["m", "Move the card"],
  ["Ctrl Enter", "Send what you wrote"],
  ...Object.entries(PLACES).map(([key, screen]) => [`g ${key}`, `Go to ${screen}`]),
];

export function showKeys() {
  const rows = HELP.map(([keys, text]) => [
    h("dt", text),
    h(
      "dd",
      keys.split(" ").map((key) => h("kbd", key)),
    ),
  ]);
  dialog({ title: "Keyboard", body: h("dl.keys", rows) });
}

function step(by) {
  const items = [...document.querySelectorAll("main [data-item]")];
  let place = items.indexOf(document.activeElement);
  if (place < 0) place = items.findIndex((item) => item.ariaCurrent === "true");
  const next = items[Math.max(0, Math.min(items.length - 1, place + by))];
  next?.focus();
  if (next?.dataset.item === "opens") next.click();
}

const focus = (...selectors) =>
  selectors
    .map((each) => document.querySelector(each))
    .find(Boolean)
    ?.focus();
const KEYS = {
  c: newTask,
  j: () => step(1),
  k: () => step(-1),
  a: () => focus(".need textarea", ".need .offer", ".task .offer"),
  "/": () => focus("main [type=search]"),
  "?": showKeys,
};

export function listenForKeys(signal) {
  let afterG = false;
  function onkeydown(event) {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (document.querySelector("dialog")) return;
    if (target.matches("input, textarea, select")) return void (key === "Escape" && target.blur());
    const tab = /^[1-9]$/.test(key) && document.querySelectorAll("[role=tab]")[key - 1];
    const action = afterG
      ? PLACES[key] && (() => go(PLACES[key]))
      : tab
        ? () => tab.click()
        : KEYS[key];
    afterG = !afterG && key === "g";
    if (action) {
      event.preventDefault();
      action();
    }
  }
  addEventListener("keydown", onkeydown, { signal, capture: true });
}
