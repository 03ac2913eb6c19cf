// Every task, the newest first, a page at a time.

import { fill, h, keepingFocus, patch } from "../dom.js";
import { ago, money, number, tokens } from "../format.js";
import { icon } from "../icons.js";
import { newTask } from "../intent.js";
import { keepFresh, onEvent } from "../live.js";
import { bar, empty, failure, labels, mark, proof, searchBox, segments, select } from "../parts.js";
import { knownProjects } from "../projects.js";
import { link } from "../router.js";
import { read } from "../rpc.js";

const PAGE = 50;
const GROUPS = {
  All: [],
  Active: ["queued", "running"],
  Open: ["waiting", "resolved", "needs_work", "blocked"],
  Landed: ["landed"],
  Dropped: ["cancelled", "rejected"],
};
// They outlive the screen, so that it is as it was left.
const filter = { group: "All", text: "", project: "" };

function row(task) {
  return h(
    "a.row",
    { href: link("task", task.id), "data-item": true, "data-key": task.id },
    mark(task),
    h("span.id", task.id),
    h(
      "span.title",
      h("b.clip", task.title),
      labels(task),
      task.status === "running" && h("span.doing.clip"),
    ),
    h("span.judged", proof(task)),
    h(`span.standing.clip.${task.tone}`, task.standing),
    h("span.who.clip", task.agent),
    h("span.where.clip", task.project),
    h(
      "span.cost",
      tokens(task.usage) > 0 && (task.usage.usd === null ? "?" : money(task.usage.usd)),
    ),
    ago(task.updated),
  );
}

function nothing() {
  if (filter.text || filter.project || filter.group !== "All")
    return empty("search", "No task matches", "Try fewer words, or another filter.");
  return empty(
    "tasks",
    "No tasks yet",
    "Say what you want done, and walk away.",
    h("button.primary", { onclick: newTask }, "New task"),
  );
}

export function tasks(_, signal) {
  const [groups, list, foot] = [h("div"), h(".rows"), h("div")];
  // Where each of the pages before this one started.
  let trail = [];

  function turn(to) {
    trail = to;
    scroller.scrollTop = 0;
    refresh();
  }
  function narrow(change) {
    Object.assign(filter, change);
    turn([]);
  }
  function pager({ rows, next }, total) {
    const button = (name, label, to) =>
      h(
        "button.quiet",
        { "aria-label": label, "data-key": label, disabled: !to, onclick: () => turn(to) },
        icon(name),
      );
    const first = trail.length * PAGE;
    const range = h(
      "span",
      `${number(first + 1)}–${number(first + rows.length)} of ${number(total)}`,
    );
    return h(
      ".pager",
      range,
      button("back", "Newer", trail.length > 0 && trail.slice(0, -1)),
      button("chevron", "Older", next && [...trail, next]),
    );
  }
  function draw(page) {
    if (!page.rows.length && trail.length) return turn(trail.slice(0, -1));
    const total = (name) =>
      (name === "All" ? Object.keys(page.counts) : GROUPS[name]).reduce(
        (sum, status) => sum + (page.counts[status] ?? 0),
        0,
      );
    const choices = Object.keys(GROUPS).map((name) => [name, name, number(total(name))]);
    patch(groups, [[choices, filter.group]], () =>
      segments("Status", choices, filter.group, (group) => narrow({ group })),
    );
    patch(list, page.rows, row);
    keepingFocus(foot, () =>
      fill(
        foot,
        page.rows.length
          ? (page.next || trail.length > 0) && pager(page, total(filter.group))
          : nothing(),
      ),
    );
  }
  function load() {
    const { text, group, project } = filter;
    return read("task.search", {
      text,
      statuses: GROUPS[group],
      project_root: project || null,
      before: trail.at(-1),
      limit: PAGE,
    });
  }
  onEvent(signal, ({ kind, task_id, payload }) => {
    const doing = {
      stage_progress: payload.text,
      tool_call: `${payload.tool}: ${payload.summary}`,
    }[kind];
    const place = doing && list.querySelector(`[data-key="${task_id}"] .doing`);
    if (place) fill(place, doing.slice(0, 160));
  });

  const projects = [["", "All projects"], ...knownProjects().map(({ root, name }) => [root, name])];
  const onchange = ({ target }) => narrow({ project: target.value });
  const scroller = h(".scroll", list, foot);
  const refresh = keepFresh({ signal, load, draw, fail: (error) => fill(foot, failure(error)) });
  return h(
    "section.screen",
    bar(
      "Tasks",
      groups,
      h(".spacer"),
      projects.length > 2 && select({ "aria-label": "Show", onchange }, projects, filter.project),
      searchBox("Search tasks", (text) => narrow({ text }), filter.text),
    ),
    scroller,
  );
}
