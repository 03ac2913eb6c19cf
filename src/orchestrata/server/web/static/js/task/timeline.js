// A task's events. Their sequence numbers see to it that none is shown twice or out of order.

import { toast } from "../dialogs.js";
import { fill, h, prose } from "../dom.js";
import { onEvent } from "../live.js";
import { read } from "../rpc.js";
import { eventView, showResult } from "./events.js";

const PAGE = 200;
const KEPT = 2000;

export function timelinePanel({ task }, signal) {
  const list = h("ol.timeline");
  const earlier = h(
    "button",
    { hidden: true, onclick: () => loadEarlier().catch(toast) },
    "Show earlier",
  );
  const working = h(".hint.foot");
  // Those that arrive before the first page has.
  let early = [];
  let last = 0;
  let room = KEPT;

  function add(event, into) {
    const { kind, run_id, payload, seq } = event;
    const call = kind.startsWith("tool_") && `${run_id} ${payload.call_id}`;
    const asked =
      kind === "tool_result" &&
      [...into.querySelectorAll(`[data-call="${CSS.escape(call)}"]`)].at(-1);
    if (asked) return showResult(asked, payload);
    const item = eventView(event);
    if (!item) return;
    Object.assign(item.dataset, { seq }, kind === "tool_call" && { call });
    into.append(item);
  }
  function addLatest(event) {
    if (event.seq <= last) return;
    last = event.seq;
    add(event, list);
    if (list.childElementCount > room) {
      list.firstChild.remove();
      earlier.hidden = false;
    }
  }
  async function loadEarlier() {
    const before = Number(list.firstChild?.dataset.seq ?? last + 1);
    room += KEPT;
    earlier.disabled = true;
    const { events, more } = await read("timeline.list", {
      task: task.id,
      before,
      limit: PAGE,
    }).finally(() => (earlier.disabled = false));
    const older = document.createDocumentFragment();
    for (const event of events) add(event, older);
    list.prepend(older);
    earlier.hidden = !more;
  }

  onEvent(
    signal,
    (event) => event.task_id === task.id && (early ? early.push(event) : addLatest(event)),
  );
  read("timeline.list", { task: task.id, limit: PAGE }).then(({ events, more }) => {
    earlier.hidden = !more;
    [...events, ...early].forEach(addLatest);
    early = null;
  }, toast);
  const draw = (view) =>
    fill(working, view.task.status === "running" && h("span.pulse", "Working"));
  return {
    element: h(
      ".scroll.follows",
      h(
        ".page",
        task.text && h(".bubble", h("b", "The request"), h("p.text", prose(task.text))),
        earlier,
        list,
        working,
      ),
    ),
    draw,
  };
}
