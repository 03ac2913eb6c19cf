// The frame around every screen.

import { toast, toasts } from "./dialogs.js";
import { fill, h, prose } from "./dom.js";
import { number, words } from "./format.js";
import { icon } from "./icons.js";
import { newTask } from "./intent.js";
import { showKeys } from "./keys.js";
import { projectChooser } from "./projects.js";
import { link, route } from "./router.js";
import { daemon } from "./rpc.js";
import { signOut } from "./signin.js";
import { switchTheme } from "./theme.js";
import { keepInboxFresh, onInbox } from "./waiting.js";

function navigation(signal) {
  const count = h("span.badge");
  const item = (screen) =>
    h(
      "a",
      { href: link(screen), "data-screen": screen },
      icon(screen),
      h("span", words(screen)),
      screen === "inbox" && count,
    );
  const nav = h(
    "nav",
    { "aria-label": "Screens" },
    ["inbox", "tasks", "spending"].map(item),
    projectChooser(signal),
    ["board", "memory", "graph"].map(item),
  );
  function point() {
    const here = { task: "tasks", "": "inbox" }[route().screen] ?? route().screen;
    for (const each of nav.querySelectorAll("a"))
      each.ariaCurrent = each.dataset.screen === here ? "page" : null;
  }
  function draw({ total }) {
    fill(count, total > 0 && number(total));
    document.title = total ? `(${number(total)}) Orchestrata` : "Orchestrata";
  }
  addEventListener("hashchange", point, { signal });
  point();
  keepInboxFresh(signal);
  onInbox(signal, draw);
  return nav;
}

export function shell(main, signal) {
  const away = prose(
    "The daemon cannot be reached. Trying again; if it was stopped, run `orchestrata web`.",
  );
  const offline = h(".offline", { role: "status", hidden: true }, icon("working"), h("span", away));
  daemon.addEventListener("state", ({ detail }) => (offline.hidden = detail === "open"), {
    signal,
  });
  const tool = (name, label, onclick) =>
    h(`button.quiet.${name}-tool`, { "aria-label": label, title: label, onclick }, icon(name));
  const side = h(
    "aside.side",
    h(".brand", h("img", { src: "/static/icon.svg", alt: "" }), h("span", "Orchestrata")),
    h(
      "button.compose",
      { onclick: newTask, "aria-label": "New task" },
      icon("plus"),
      h("span", "New task"),
      h("kbd", "c"),
    ),
    navigation(signal),
    h(
      ".tools",
      tool("theme", "Light or dark", switchTheme),
      tool("keys", "Keyboard", showKeys),
      tool("leave", "Sign out", () => signOut().catch(toast)),
    ),
  );
  return [side, h(".stage", offline, main), toasts];
}
