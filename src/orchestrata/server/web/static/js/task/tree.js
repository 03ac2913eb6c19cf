// A task's children, or its roadmap, as a picture.

import { h, patch } from "../dom.js";
import { icon } from "../icons.js";
import { mark } from "../parts.js";
import { box, picture } from "../picture.js";
import { link } from "../router.js";

function treeView({ task, row, tree }) {
  const columns = new Map([[task.id, 0]]);
  const boxes = tree.map(({ id, parent, rank, title, step, task: part }) => {
    columns.set(id, columns.get(parent) + 1 + rank);
    const note = [step, part?.agent, part?.standing ?? "Not started"].filter(Boolean).join(" · ");
    const sign = part ? mark(part) : h("span.mark.idle", icon("idle"));
    return {
      id,
      column: columns.get(id),
      element: box({
        href: part && link("task", part.id),
        sign,
        title,
        note,
        look: part ? "" : "planned",
      }),
    };
  });
  const edges = tree.flatMap(({ id, parent, after }) =>
    after.length ? after.map((from) => ({ from, to: id })) : { from: parent, to: id, dashed: true },
  );
  const root = {
    id: task.id,
    column: 0,
    element: box({ sign: mark(row), title: task.title, note: row.standing, look: "centre" }),
  };
  return picture(task.roadmap ? boxes : [root, ...boxes], edges);
}

/** In full, since an approval is of all of it. */
function stepsView({ steps, groups = {} }) {
  function step({ id, task, depends_on, group, read_only, agent, role, allow, accept, checks }) {
    const terms = {
      After: depends_on,
      Agent: agent,
      Role: role,
      Group: group && `${group} (${groups[group] ?? "subagent"})`,
      "May change": read_only ? "nothing" : allow,
      "Must be so": accept,
      Checks: checks,
    };
    const given = Object.entries(terms).filter(([, value]) => value?.length);
    return h(
      "article.panel.entry",
      h("b.mono", id),
      h("p.whole", task),
      h(
        "dl.terms",
        given.map(([name, value]) => [h("dt", name), h("dd", [value].flat().join("\n"))]),
      ),
    );
  }
  return h(".page", steps.map(step));
}

export function treePanel() {
  const [drawing, steps] = [h("div"), h("div")];
  function draw(view) {
    const across = drawing.firstChild?.scrollLeft ?? 0;
    patch(drawing, [view], treeView, ({ row, tree }) => JSON.stringify([row.standing, tree]));
    drawing.firstChild.scrollLeft = across;
    patch(steps, view.task.roadmap ? [view.task.roadmap] : [], stepsView);
  }
  return { element: h(".scroll", drawing, steps), draw };
}
