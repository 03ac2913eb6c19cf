// One event, as a line of a timeline. Those that a person has no need of give nothing.

import { fill, h, prose, visible } from "../dom.js";
import { clock, seconds, words } from "../format.js";
import { icon } from "../icons.js";
import { link } from "../router.js";

const STAGES = { setup: "Running the setup", verify: "Running the checks", land: "Landing" };
const child = (id) => h("a.id", { href: link("task", id) }, id);
const why = (reasons) => reasons.map((reason) => h("p.text.hint", prose(reason)));
const bubble = (who, text) => h(".bubble", h("b", who), h("p.text", prose(text)));
const status =
  (sign, tone) =>
  ({ status, reasons }) => [sign, tone, h("b", words(status)), why(reasons)];
const fallback = ({ source, target, reason }) => [
  "branch",
  "waiting",
  `Fell back from ${source} to ${target}`,
  why([reason]),
];

const folded = (summary, output) => h("details", h("summary", summary), h("pre.output", output));

// Each gives an icon, a tone and the content.
const VIEWS = {
  stage_enter: (_, { stage, volk }) =>
    stage === "execute"
      ? ["agent", "working", h("b", volk), " is working"]
      : STAGES[stage] && ["idle", "", STAGES[stage]],
  stage_progress: ({ text }) => text.trim() && [null, "said", h("p.text", prose(text))],
  tool_call: ({ tool, summary }) => [
    "tool",
    "call",
    folded([h("b", tool), h("span.mono", visible(summary))], "It has not ended."),
  ],
  tool_result: ({ ok, output }) => [
    "tool",
    ok ? "call" : "bad",
    folded("The result of an earlier call", output),
  ],
  question: ({ text }, { volk }) => ["question", "waiting", bubble(`${volk} asked`, text)],
  answer: ({ text }) => ["person", "working", bubble("You said", text)],
  message: ({ message }) => [
    message.author === "user" ? "person" : "said",
    "",
    bubble(`${message.author}, ${message.about}`, message.text),
  ],
  "surface.message": ({ sender, channel, body }) => [
    "said",
    "",
    bubble(`${sender} on ${channel}`, body),
  ],
  "approval.requested": ({ action, detail }) => [
    "lock",
    "waiting",
    folded([h("b", action), " needs approval"], visible(detail)),
  ],
  "approval.resolved": ({ action, status, note }) => [
    "lock",
    status === "approved" ? "good" : "bad",
    h("b", action),
    ` was ${status}. ${note}`,
  ],
  artifact: ({ commit, paths }) => [
    "commit",
    "",
    "Saved ",
    h("code", commit.slice(0, 12)),
    " ",
    paths.slice(0, 5).join(", "),
    paths.length > 5 && ` and ${paths.length - 5} more`,
  ],
  check: ({ command, exit_code, output, seconds: took }) => {
    const outcome =
      exit_code === null
        ? "was stopped"
        : exit_code
          ? `failed with exit status ${exit_code}`
          : `passed in ${seconds(took)}`;
    return [
      exit_code === 0 ? "check" : "close",
      exit_code === 0 ? "good" : "bad",
      folded([h("span.mono", command), h("span", outcome)], output || "No output."),
    ];
  },
  verdict: ({ passed, reasons }) => [
    passed ? "verified" : "shield",
    passed ? "good" : "bad",
    h("b", `The gate ${passed ? "passed" : "refused"} it`),
    why(reasons),
  ],
  "governance.blocked": ({ reasons }) => [
    "shield",
    "bad",
    h("b", "The gate did not let it start"),
    why(reasons),
  ],
  "egress.refused": ({ host, port, command }) => [
    "lock",
    "bad",
    `Refused ${host}:${port}`,
    command && [". ", h("code", command), " allows it"],
  ],
  degraded: ({ agent, reason }) => ["warning", "waiting", `${agent} stands in`, why([reason])],
  "route.fallback": fallback,
  "agent.fallback": fallback,
  "route.wait": ({ reason }) => ["waiting", "", `A model call waits: ${reason}`],
  paused: ({ reason }) => ["waiting", "waiting", `Paused: ${reason}`],
  delegated: ({ child: id, agent, text }) => [
    "branch",
    "",
    "Gave ",
    child(id),
    ` to ${agent}: ${text}`,
  ],
  returned: ({ child: id, status }) => [
    "branch",
    "",
    child(id),
    ` returned: ${status.replace("_", " ")}`,
  ],
  chosen: ({ what, choice, reason }) => [
    "graph",
    "",
    `Chose the ${what} `,
    h("b", choice),
    why([reason]),
  ],
  moved: ({ column }) => ["board", "", "Moved to ", h("b", words(column))],
  queued: status("idle", ""),
  waiting: (payload) =>
    ["review", "key", "tracker", "plan"].includes(payload.waiting_for) &&
    status("waiting", "waiting")(payload),
  resolved: status("good", "good"),
  needs_work: status("bad", "bad"),
  blocked: status("bad", "bad"),
  cancelled: status("close", ""),
  rejected: status("close", ""),
  landed: status("done", "done"),
};

export function eventView(event) {
  const view = VIEWS[event.kind]?.(event.payload, event);
  if (!view) return null;
  const [sign, tone, ...content] = view;
  return h(
    `li.${tone}`,
    h("span.sign", sign && icon(sign)),
    h(".content", content),
    h("time", { datetime: event.ts }, clock(event.ts)),
  );
}

export function showResult(call, { ok, output }) {
  call.classList.toggle("bad", !ok);
  if (!ok) call.querySelector("summary").append(h("span.kind.bad", "failed"));
  fill(call.querySelector("pre"), output || "No output.");
}
