// The evidence and the change, for a person to judge.

import { h, patch, prose } from "../dom.js";
import { counted, number, seconds } from "../format.js";
import { icon } from "../icons.js";
import { diffView } from "./diff.js";

function counts({ tests, base_tests }) {
  return tests.map(({ runner, ran, skipped }) => {
    const before = base_tests.find((each) => each.runner === runner);
    return `${counted(ran, "test")}${before ? `, ${number(before.ran)} before` : ""}${skipped ? `, ${number(skipped)} skipped` : ""}`;
  });
}

function checkView(check) {
  const passed = check.exit_code === 0;
  const outcome =
    check.exit_code === null ? "Stopped" : passed ? "Passed" : `Exit status ${check.exit_code}`;
  const facts = h("small", [outcome, ...counts(check), seconds(check.seconds)].join(" · "));
  const summary = h(
    "summary",
    h(`span.mark.${passed ? "good" : "bad"}`, icon(passed ? "check" : "close")),
    h("span.mono", check.command),
    facts,
  );
  return h(
    "details.check",
    { open: !passed },
    summary,
    h("pre.output", check.output || "No output."),
  );
}

function criterionView({ text, status, opinion }) {
  const [sign, tone] = { met: ["check", "good"], unmet: ["close", "bad"] }[status] ?? [
    "idle",
    "idle",
  ];
  const said = opinion ? `${status}, in a model's opinion. ${opinion}` : status;
  return h(
    ".check",
    h(".line", h(`span.mark.${tone}`, icon(sign)), h("span", text), h("small", said)),
  );
}

function headline({ status, verified, checks, read_only }) {
  if (status === "running" || status === "queued")
    return ["working", "working", "There is no verdict yet"];
  if (status === "needs_work") return ["shield", "bad", "The gate refused it"];
  if (verified)
    return [
      "verified",
      "good",
      `Verified: ${counted(checks.length, "check")} passed on a clean checkout`,
    ];
  return [
    "shield",
    read_only ? "idle" : "waiting",
    read_only ? "An answer, which no check can prove" : "Unverified",
  ];
}

function verdict(task) {
  const [sign, tone, text] = headline(task);
  const notes = [
    ...task.notices,
    ...task.refused_hosts.map((host) => `It was refused access to ${host}.`),
  ];
  return h(
    "section.panel.verdict",
    h(`h2.${tone}`, icon(sign), text),
    task.checks.map(checkView),
    task.acceptance.map(criterionView),
    notes.map((note) => h("p.check.hint", prose(note))),
  );
}

export function reviewPanel() {
  const page = h(".page.broad");
  function draw({ task }) {
    // Each part is drawn again only when what stands before it has changed.
    const parts = [
      [[headline(task), task.checks, task.acceptance, task.notices], () => verdict(task)],
      task.summary && [
        [task.summary],
        () =>
          h(
            "section.summary",
            h("h2.heading", `In the words of ${task.agent}`),
            h("p.text", prose(task.summary)),
          ),
      ],
      task.commit && [task.commit, () => diffView(task, false)],
      task.left_out_commit &&
        task.left_out.length && [task.left_out_commit, () => diffView(task, true)],
    ];
    patch(
      page,
      parts.filter(Boolean),
      ([, make]) => make(),
      ([key]) => JSON.stringify(key),
    );
  }
  return { element: h(".scroll", page), draw };
}
