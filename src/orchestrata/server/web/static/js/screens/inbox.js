// What waits for a person, beside the task that is chosen.

import { fill, h, patch } from "../dom.js";
import { ago, number } from "../format.js";
import { icon } from "../icons.js";
import { oneAtATime } from "../live.js";
import { bar, empty, proof } from "../parts.js";
import { link } from "../router.js";
import { KINDS } from "../task/needs.js";
import { taskPane } from "../task/task.js";
import { onInbox } from "../waiting.js";

const isWide = () => matchMedia("(min-width: 1001px)").matches;

function item({ id, kind, task, texts, approval }) {
  const { sign, tone, noun } = KINDS[kind];
  const gist = approval ? `${approval.action}: ${approval.detail}` : texts[0]?.replaceAll("`", "");
  return h(
    "a.letter",
    { href: link("inbox", task.id), "data-item": "opens", "data-key": id, "data-task": task.id },
    h(`span.sign.${tone}`, icon(sign)),
    h(
      ".lines",
      h(".line", h("b.clip", task.title), ago(task.updated)),
      gist && h("p.clip", gist.slice(0, 200)),
      h(
        ".line.small",
        h(`span.kind.${tone}`, noun),
        h("span.clip", `${task.project} · ${task.agent}`),
        kind === "review" && proof(task),
      ),
    ),
  );
}

export function inbox(first, signal) {
  const [count, list, rest, pane] = [h("span.count"), h("div"), h("div"), h(".pane")];
  const element = h(
    ".split",
    h("section.master", bar("Inbox", count), h(".scroll", list, rest)),
    pane,
  );
  const nextSignal = oneAtATime(signal);
  let chosen = "";
  let needs = [];

  function point() {
    // Whatever arrives later, the task that is open stays open.
    if (!chosen && needs.length && isWide()) {
      history.replaceState(null, "", link("inbox", needs[0].task.id));
      return element.open(needs[0].task.id);
    }
    for (const each of list.children) each.ariaCurrent = String(each.dataset.task === chosen);
  }
  element.open = (id) => {
    if (id !== chosen) fill(pane, id && taskPane(id, nextSignal(), "inbox"));
    if (!id) nextSignal();
    chosen = id;
    element.classList.toggle("open", Boolean(id));
    point();
  };
  function draw(result) {
    const more = result.total - (needs = result.needs).length;
    fill(count, number(result.total));
    patch(list, needs, item);
    fill(rest, more > 0 && h("p.hint.foot", `${number(more)} more wait behind these.`));
    if (!needs.length)
      fill(
        rest,
        empty("inbox", "Nothing needs you", "Questions, approvals and work to review arrive here."),
      );
    point();
  }
  element.open(first);
  onInbox(signal, draw);
  return element;
}
