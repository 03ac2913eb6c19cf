// A part of the knowledge graph: files, the tasks that changed them, their runs, and the verdicts.

import { h } from "./dom.js";
import { words } from "./format.js";
import { icon } from "./icons.js";
import { box, picture } from "./picture.js";
import { chooseProject } from "./projects.js";
import { link } from "./router.js";

const WIDTHS = [220, 300, 170, 220];
const TONES = { passed: "good", held: "waiting", refused: "bad" };
const sign = (name, tone = "idle") => h(`span.mark.${tone}`, icon(name));

// Each gives its column and its box. A project, a session or an agent would join nearly all of them.
const KINDS = {
  Artifact: ({ name }) => [
    0,
    { href: link("graph", name), sign: sign("file"), title: name.split("/").at(-1), note: name },
  ],
  Intent: ({ id, name, properties: { status, agent } }) => [
    1,
    {
      href: link("task", id),
      sign: status === "landed" ? sign("done", "done") : sign("tasks"),
      title: name,
      note: `${words(status)} · ${agent}`,
    },
  ],
  Run: ({ name, properties }, agent) => [
    2,
    { sign: sign("agent"), title: words(name), note: `${words(properties.status)} · ${agent}` },
  ],
  Verdict: ({ name, properties }) => [
    3,
    {
      sign: sign("shield", TONES[name]),
      title: words(name),
      note: properties.reasons || (properties.verified ? "Verified" : "Unverified"),
    },
  ],
};

export function neighbourhood({ centre, nodes, edges, truncated }) {
  const root = nodes.find(({ label }) => label === "Project")?.properties.root;
  const agentOf = (run) =>
    nodes.find(({ id }) =>
      edges.some(
        ({ source, type, target }) => type === "RUN_BY" && source === run.id && target === id,
      ),
    )?.name;
  const boxes = nodes
    .filter(({ label }) => label in KINDS)
    .map((node) => {
      const [column, content] = KINDS[node.label](node, agentOf(node));
      const element = box({
        ...content,
        look: centre.length === 1 && centre[0] === node.id ? "centre" : "",
      });
      if (node.label === "Artifact") element.addEventListener("click", () => chooseProject(root));
      return { id: node.id, column, element };
    });
  const joins = edges.map(({ source, type, target }) => ({
    from: source,
    to: target,
    dashed: type === "DELEGATED",
  }));
  return h(
    "div",
    picture(boxes, joins, WIDTHS),
    truncated && h("p.hint.foot", "Some nodes are left out. Open one to see what lies around it."),
  );
}
