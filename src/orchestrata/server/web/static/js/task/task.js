// One task: its head, what it needs, and its tabs.

import { buttons } from "../actions.js";
import { fill, h, patch } from "../dom.js";
import { compact, counted, money, tokens, words } from "../format.js";
import { icon } from "../icons.js";
import { changesTasks, keepFresh } from "../live.js";
import { fact, failure, labels, proof, standing } from "../parts.js";
import { link } from "../router.js";
import { read } from "../rpc.js";
import { needView } from "./needs.js";
import { tabs } from "./tabs.js";

function pullRequest({ url, number, state }) {
  const href = /^https?:\/\//.test(url) && url;
  return h(
    "a",
    { href, target: "_blank", rel: "noreferrer" },
    fact("done", `#${number}, ${state}`),
  );
}

function topBar({ task, row, actions, needs }, back) {
  const crumbs = [
    h("a.back", { href: link(back) }, icon("back"), words(back)),
    h("span.clip", task.project),
  ];
  if (task.parent_id)
    crumbs.push(h("a.id", { href: link("task", task.parent_id) }, task.parent_id));
  // A question is answered below it.
  const offers = actions.filter(
    (offer) => offer.name !== "respond" || task.waiting_for !== "answer",
  );
  const lead = !needs.some(({ kind }) => kind === "question" || kind === "approval");
  return h(
    "header.bar",
    h(".crumbs", crumbs, h("span.id", task.id)),
    h(".spacer"),
    h(".controls", buttons(offers, row, { lead })),
  );
}

function intro({ task, row }) {
  const facts = [
    standing(row),
    proof(row),
    fact("agent", task.agent, task.degraded && ", degraded"),
    task.attempts > 1 && fact("tasks", counted(task.attempts, "run")),
    tokens(task.usage) > 0 &&
      fact("spending", `${money(task.usage.usd)} · ${compact(tokens(task.usage))} tokens`),
    task.commit && fact("commit", h("span.mono", task.commit.slice(0, 12))),
    task.target && fact("branch", task.target),
    task.pull_request && pullRequest(task.pull_request),
    labels(row),
  ];
  return h(".intro", h("h1", task.title), h(".tags", facts));
}

/** `back` is the screen that it was opened from. */
export function taskPane(id, signal, back) {
  const [top, about, needs] = [h("div"), h("div"), h(".needs")];
  const element = h("section.task");
  let panels;
  let family = new Set([id]);
  function draw(view) {
    family = new Set([view.task.id, ...view.tree.map((node) => node.task?.id)]);
    panels ??= tabs(signal);
    if (!top.parentNode) fill(element, top, about, needs, panels.element);
    patch(
      top,
      [view],
      () => topBar(view, back),
      ({ actions }) => JSON.stringify(actions),
    );
    patch(about, [view], intro, ({ row }) => JSON.stringify(row));
    const told = view.needs.filter((need) => need.approval || need.texts.length);
    if (!view.needs.length && view.task.reasons.length)
      told.push({ id, kind: "note", texts: view.task.reasons });
    patch(needs, told, needView, (need) => JSON.stringify([need.id, need.kind, need.texts]));
    panels.draw(view);
  }
  const matters = (event) =>
    changesTasks(event) && (family.has(event.task_id) || event.kind === "queued");
  keepFresh({
    signal,
    load: () => read("task.show", { task: id }),
    draw,
    fail: (error) => fill(element, failure(error)),
    matters,
  });
  return element;
}

export const task = (id, signal) => taskPane(id, signal, "tasks");
