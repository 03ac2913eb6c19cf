// What a task waits for, and the place to give it.

import { act, buttons } from "../actions.js";
import { draftArea, form } from "../dialogs.js";
import { h, prose, visible } from "../dom.js";
import { counted } from "../format.js";
import { icon } from "../icons.js";

export const KINDS = {
  approval: {
    sign: "lock",
    tone: "waiting",
    noun: "Approval",
    heading: "It asks for your approval",
  },
  question: { sign: "question", tone: "waiting", noun: "Question", heading: "It has a question" },
  review: {
    sign: "good",
    tone: "good",
    noun: "Review",
    heading: "Look at this before you approve",
  },
  plan: { sign: "graph", tone: "working", noun: "Roadmap", heading: "Its roadmap waits for you" },
  spec: { sign: "file", tone: "working", noun: "Spec", heading: "Its spec waits for you" },
  stuck: { sign: "warning", tone: "bad", noun: "Stuck", heading: "It cannot go on" },
  note: { sign: "bad", tone: "idle", heading: "Why it stands here" },
};

function answerForm({ task, actions }) {
  const offer = actions.find(({ name }) => name === "respond");
  const words = draftArea(`answer ${task.id}`, {
    rows: 2,
    required: true,
    "aria-label": "Your answer",
    placeholder: "Your answer",
  });
  async function submit() {
    await act(offer.method, { ...offer.params, [offer.text]: words.value }, task.project_root);
    words.forget();
  }
  return form("form", submit, words, h("button.primary", { type: "submit" }, offer.label));
}

/** All of the command, with numbered lines, so that none can pass for our own or hide below. */
function approvalForm({ approval, actions, task }) {
  const lines = approval.detail.split("\n");
  const about = [
    h("code", approval.action),
    approval.task_id !== task.id && ` for its child ${approval.task_id}`,
    lines.length > 1 && `, ${counted(lines.length, "line")}`,
  ];
  return [
    h("p", about),
    h(
      "ol.command",
      lines.map((line) => h("li", visible(line))),
    ),
    approval.reasons.map((reason) => h("p.hint", prose(reason))),
    h("footer", buttons(actions, task)),
  ];
}

export function needView(need) {
  const { sign, tone, heading } = KINDS[need.kind];
  const isHeld = need.kind === "review";
  const body = need.approval
    ? approvalForm(need)
    : need.texts.map((text) => h("p.text", prose(text)));
  return h(
    `section.need.${isHeld ? "waiting" : tone}`,
    h("h2", icon(isHeld ? "warning" : sign), heading),
    body,
    need.kind === "question" && answerForm(need),
  );
}
