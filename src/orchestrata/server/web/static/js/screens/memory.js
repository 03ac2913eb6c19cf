// What the project's agents and its user have stored.

import { fill, h, patch, prose } from "../dom.js";
import { ago } from "../format.js";
import { changesStanding, keepFresh } from "../live.js";
import { bar, empty, fact, failure, searchBox } from "../parts.js";
import { currentProject } from "../projects.js";
import { link } from "../router.js";
import { read } from "../rpc.js";

const MOST = 50;

function entry({ key, value, tags, scope, author, updated }) {
  const source = scope.startsWith("tsk_") && h("a.id", { href: link("task", scope) }, scope);
  const isSummary = source && key === scope;
  return h(
    "article.panel.entry",
    { tabindex: 0, "data-item": true },
    h(".line", h("b.clip.mono", isSummary ? source : key), ago(updated)),
    h("p.text", prose(value)),
    h(
      ".tags.small",
      fact(author === "user" ? "person" : "agent", author),
      !isSummary && source,
      tags.map((tag) => h("span.tag", tag)),
    ),
  );
}

export function memory(_, signal) {
  const project = currentProject();
  const [list, foot] = [h(".page"), h("div")];
  let query = "";
  function draw(entries) {
    patch(list, entries, entry);
    const none = query
      ? ["Nothing matches", "Try other words."]
      : [
          "Nothing is stored yet",
          "Each run leaves a summary here, and `orchestrata memory put` adds your own notes.",
        ];
    fill(
      foot,
      !entries.length && empty("memory", ...none),
      entries.length === MOST &&
        h("p.hint.foot", `These are the first ${MOST}. Search to find others.`),
    );
  }
  const load = () =>
    query
      ? read("memory.search", { query, limit: MOST }, project.root)
      : read("memory.list", { limit: MOST }, project.root);
  const refresh = keepFresh({
    signal,
    load,
    draw,
    fail: (error) => fill(foot, failure(error)),
    matters: changesStanding,
  });
  const search = searchBox("Search memory", (text) => refresh((query = text)));
  return h(
    "section.screen",
    bar("Memory", h("span.count", project.name), h(".spacer"), search),
    h(".scroll", list, foot),
  );
}
