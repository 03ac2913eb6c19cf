// The knowledge graph around a file or a folder, and why each task changed it.

import { fill, h, patch, prose } from "../dom.js";
import { ago, counted, words } from "../format.js";
import { icon } from "../icons.js";
import { changesStanding, keepFresh } from "../live.js";
import { neighbourhood } from "../neighbourhood.js";
import { bar, empty, fact, failure, proof } from "../parts.js";
import { currentProject } from "../projects.js";
import { go, link } from "../router.js";
import { read } from "../rpc.js";

function change({ task, title, text, summary, agent, status, landed, verified, paths, changed }) {
  const fate = status === "landed" && !landed ? "Landed only in its parent" : words(status);
  return h(
    "a.panel.entry",
    { href: link("task", task), "data-item": true, "data-key": task },
    h(".line", h("b.clip", title), ago(changed)),
    [text, summary].map((each) => each && h("p.text", prose(each))),
    h(
      ".tags.small",
      h(`span.chip.${landed ? "done" : "idle"}`, fate),
      proof({ verified }),
      fact("agent", agent),
      fact("file", paths.join(", ")),
    ),
  );
}

function page([around, history]) {
  if (!history.total) {
    const similar = history.similar.map((path) => h("a", { href: link("graph", path) }, path));
    return empty(
      "graph",
      "No task has changed it",
      similar.length ? "Tasks did change these:" : "Files appear here once a task changes them.",
      similar,
    );
  }
  const subject = history.path === "." ? "this project" : history.path;
  return h(
    "div",
    neighbourhood(around),
    h(
      ".page",
      h("h2.heading", `${counted(history.total, "task")} changed ${subject}`),
      history.changes.map(change),
    ),
  );
}

export function graph(path, signal) {
  const project = currentProject();
  const body = h(".scroll");
  const load = () =>
    Promise.all(
      ["graph.show", "why.show"].map((method) =>
        read(method, { path: path || ".", limit: 10 }, project.root),
      ),
    );
  const draw = (result) => patch(body, [result], page);
  keepFresh({
    signal,
    load,
    draw,
    fail: (error) => fill(body, failure(error)),
    matters: changesStanding,
  });
  const input = h("input", {
    type: "search",
    value: path,
    placeholder: "A file or a folder",
    "aria-label": "A file or a folder",
  });
  function onsubmit(event) {
    event.preventDefault();
    go("graph", input.value.trim());
  }
  const search = h("form.search", { onsubmit }, icon("search"), input, h("kbd", "/"));
  return h(
    "section.screen",
    bar("Graph", h("span.count", project.name), h(".spacer"), search),
    body,
  );
}
