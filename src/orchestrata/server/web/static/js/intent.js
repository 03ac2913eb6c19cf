// The form for a new task, roadmap or card.

import { act } from "./actions.js";
import { dialog, draftArea, toast } from "./dialogs.js";
import { fill, h, prose } from "./dom.js";
import { counted } from "./format.js";
import { limitFields, limitsIn } from "./limits.js";
import { field, select } from "./parts.js";
import { NO_PROJECT, currentProject } from "./projects.js";
import { go } from "./router.js";
import { read } from "./rpc.js";

const WAYS = [
  ["", "One agent"],
  ["read_only", "An answer, with no change"],
  ["roadmap", "A roadmap for me to approve"],
  ["auto", "A team: choose for me"],
  ...["subagent", "handoff", "router", "pipeline"].map((name) => [name, `A team: ${name}`]),
];

const lines = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
const list = (name, placeholder) =>
  h("textarea.mono", { name, rows: 2, placeholder, spellcheck: "false" });

function termsIn(values) {
  const [checks, allow, accept, labels] = [
    values.checks,
    values.allow,
    values.accept,
    values.labels,
  ].map(lines);
  return {
    text: values.text,
    checks: checks.length ? checks : null,
    allow,
    accept,
    labels,
    limits: limitsIn(values),
  };
}

function moreOptions() {
  const lists = [
    field("Paths it may change", list("allow", "src/**")),
    field("What must be so", list("accept", "One on each line")),
    field("Labels", list("labels", "One on each line")),
  ];
  return h(
    "details.options",
    h("summary", "Paths, criteria, labels and limits"),
    h(".fields", lists),
    limitFields("default"),
  );
}

function open({ title, label, middle, checks, create }) {
  const project = currentProject();
  const text = draftArea(title, {
    name: "text",
    rows: 5,
    required: true,
    "aria-label": "What should be done?",
    placeholder: "What should be done?",
  });
  return dialog({
    title: `${title} in ${project.name}`,
    wide: true,
    body: [
      h("p.hint.clip.mono", project.checkout),
      text,
      middle,
      field("Checks", checks, "Shell commands that must pass, one on each line."),
      moreOptions(),
    ],
    label,
    async submit(values) {
      const task = await create(termsIn(values), values, project.place);
      text.forget();
      return task;
    },
  });
}

function start(terms, { agent, way, dirty }, project) {
  const intent = {
    ...terms,
    agent: agent || null,
    dirty: Boolean(dirty),
    read_only: way === "read_only",
  };
  if (way === "roadmap") return act("roadmap.create", { intent }, project);
  return act("task.create", { ...intent, pattern: intent.read_only ? null : way || null }, project);
}

export async function newTask() {
  if (!currentProject()) return toast(new Error(`There is no project yet. ${NO_PROJECT}`));
  const agent = select({ name: "agent" }, [["", "The default"]]);
  const checks = list("checks", "The project's own");
  const [problem, dirty] = [h("p.hint"), h("div")];
  read("agent.list", {}, currentProject().place).then((agents) => {
    agent.append(...agents.names.map((name) => h("option", { value: name }, name)));
    if (agents.default) fill(agent.options[0], `${agents.default} (default)`);
    if (agents.checks.length) checks.placeholder = agents.checks.join("\n");
    fill(problem, prose(agents.problem ?? ""));
  }, toast);
  read("session.uncommitted", {}, currentProject().place).then((paths) => {
    const box = h("input", { type: "checkbox", name: "dirty" });
    fill(
      dirty,
      paths.length > 0 &&
        h("label.tick", box, `Start from my uncommitted work (${counted(paths.length, "file")})`),
    );
  }, toast);
  const middle = [
    h(".fields", field("Agent", agent), field("Way of working", select({ name: "way" }, WAYS))),
    problem,
    dirty,
  ];
  const task = await open({ title: "New task", label: "Start", middle, checks, create: start });
  if (task) go("task", task.id);
}

export function newCard() {
  const create = (terms, _, project) => act("board.create", terms, project);
  return open({
    title: "New card",
    label: "Add",
    checks: list("checks", "The project's own"),
    create,
  });
}
