// A card's spec, its agents, and what was said on it.

import { act } from "../actions.js";
import { dialog, draftArea, form, toast } from "../dialogs.js";
import { h, patch, prose } from "../dom.js";
import { icon } from "../icons.js";
import { changesStanding, keepFresh } from "../live.js";
import { field, select } from "../parts.js";
import { read } from "../rpc.js";

const ROLES = ["coder", "reviewer", "brainstormer", "moderator"];
const pairs = (names) => names.map((name) => [name, name]);

function specView(spec, change) {
  function edit() {
    const body = field(
      "The spec",
      h("textarea", { name: "spec", rows: 14, required: true }, spec),
      "A change withdraws its approval.",
    );
    dialog({
      title: "Edit the spec",
      wide: true,
      body,
      label: "Save",
      submit: (values) => change("board.edit", values),
    });
  }
  return h(
    "section.panel.entry",
    h(".line", h("b", "Spec"), h(".spacer"), h("button", { onclick: edit }, "Edit")),
    h("p.whole", prose(spec)),
  );
}

function castView({ assignments, project_root }, change) {
  async function add() {
    const { names } = await read("agent.list", {}, project_root);
    const body = h(
      ".fields",
      field("Agent", select({ name: "agent" }, pairs(names))),
      field("Role", select({ name: "role" }, pairs(ROLES))),
    );
    dialog({
      title: "Assign an agent",
      body,
      label: "Assign",
      submit: (values) => change("board.assign", values),
    });
  }
  function member({ agent, role }) {
    const onclick = () => change("board.assign", { agent, role, remove: true }).catch(toast);
    return h(
      "span.tag",
      icon("agent"),
      `${agent}, ${role}`,
      h("button.quiet", { "aria-label": `Remove ${agent} as ${role}`, onclick }, icon("close")),
    );
  }
  const members = assignments.length
    ? assignments.map(member)
    : h("span.hint", "Nobody yet. A build needs a coder.");
  return h(
    "section.panel.entry",
    h(
      ".line",
      h("b", "Agents"),
      h(".spacer"),
      h("button", { onclick: () => add().catch(toast) }, "Assign"),
    ),
    h(".tags", members),
  );
}

export function cardPanel({ task }, signal) {
  const change = (method, params) => act(method, { task: task.id, ...params }, task.project_root);
  const [spec, cast, messages] = [h("div"), h("div"), h(".messages")];
  const words = draftArea(`comment ${task.id}`, {
    rows: 2,
    required: true,
    "aria-label": "A comment",
    placeholder: "A comment",
  });
  const comment = form(
    "form",
    () => change("board.comment", { message: words.value }).then(words.forget),
    words,
    h("button", { type: "submit" }, "Comment"),
  );
  function draw(card) {
    const described = card.messages.find(({ about }) => about === "description")?.text;
    patch(spec, [card.card_spec ?? described ?? card.title], (text) => specView(text, change));
    patch(cast, [card.assignments], () => castView(card, change));
    patch(messages, [...card.messages.entries()], ([, { author, about, text }]) =>
      h(".bubble", h("b", `${author}, ${about}`), h("p.text", prose(text))),
    );
  }
  const matters = (event) => event.task_id === task.id && changesStanding(event);
  keepFresh({
    signal,
    load: () => read("board.get", { task: task.id }),
    draw,
    fail: toast,
    matters,
  });
  return { element: h(".scroll", h(".page", spec, cast, messages, comment)), draw() {} };
}
