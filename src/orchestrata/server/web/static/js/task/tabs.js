// A task's tabs. A panel is made when it is first shown, and is told of each change while it shows.

import { fill, h, patch } from "../dom.js";
import { changesStanding, keepFresh } from "../live.js";
import { neighbourhood } from "../neighbourhood.js";
import { failure } from "../parts.js";
import { read } from "../rpc.js";
import { cardPanel } from "./card.js";
import { reviewPanel } from "./review.js";
import { timelinePanel } from "./timeline.js";
import { treePanel } from "./tree.js";

const PANELS = {
  Activity: timelinePanel,
  Review: reviewPanel,
  Team: treePanel,
  Roadmap: treePanel,
  Card: cardPanel,
  Graph: graphPanel,
};
const FOR_NEED = { review: "Review", plan: "Roadmap", spec: "Card" };

function graphPanel({ task }, signal) {
  const element = h(".scroll");
  const load = () => read("graph.show", { task: task.id });
  const matters = (event) => event.task_id === task.id && changesStanding(event);
  keepFresh({
    signal,
    load,
    matters,
    draw: (around) => patch(element, [around], neighbourhood),
    fail: (error) => fill(element, failure(error)),
  });
  return { element, draw() {} };
}

/** Each has a name, and perhaps a count. */
function tabsOf({ task, tree }) {
  const isDraft = ["plan", "board"].includes(task.waiting_for);
  return [
    ["Activity"],
    (task.commit || task.checks.length || (task.summary && !isDraft)) && [
      "Review",
      task.artifacts.length,
    ],
    tree.length && [task.roadmap ? "Roadmap" : "Team", tree.length],
    task.column && ["Card"],
    task.artifacts.length && ["Graph"],
  ].filter(Boolean);
}

function firstTab({ task, needs }) {
  if (task.waiting_for === "board") return "Card";
  return (
    FOR_NEED[needs[0]?.kind] ??
    (["resolved", "landed"].includes(task.status) ? "Review" : "Activity")
  );
}

export function tabs(signal) {
  const [list, body] = [h(".tabs", { role: "tablist", onkeydown }), h(".panels")];
  const made = new Map();
  let view;
  let chosen;

  function onkeydown({ key, target }) {
    const next = { ArrowLeft: target.previousSibling, ArrowRight: target.nextSibling }[key];
    next?.focus();
    next?.click();
  }
  function tab([name, count, isChosen]) {
    const state = {
      role: "tab",
      "aria-selected": String(isChosen),
      tabindex: isChosen ? 0 : -1,
      "data-key": name,
    };
    return h(
      "button",
      { ...state, onclick: () => draw(view, name) },
      name,
      count > 0 && h("span.count", count),
    );
  }
  function draw(latest, wanted = chosen ?? firstTab(latest)) {
    const all = tabsOf((view = latest));
    chosen = all.some(([name]) => name === wanted) ? wanted : "Activity";
    patch(
      list,
      all.map(([name, count]) => [name, count, name === chosen]),
      tab,
    );
    if (!made.has(chosen)) {
      made.set(chosen, PANELS[chosen](view, signal));
      body.append(
        Object.assign(made.get(chosen).element, {
          role: "tabpanel",
          ariaLabel: chosen,
          tabIndex: 0,
        }),
      );
    }
    for (const [name, panel] of made) panel.element.hidden = name !== chosen;
    made.get(chosen).draw(view);
  }
  return { element: h(".tabbed", list, body), draw };
}
