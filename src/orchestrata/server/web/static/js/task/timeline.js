// A task's events. Their sequence numbers see to it that none is shown twice or out of order.

import { toast } from "../dialogs.js";
import { fill, h, prose } from "../dom.js";
import { onEvent } from "../live.js";
import { read } from "../rpc.js";
import { eventView, showResult } from "./events.js";

const PAGE = 200;
const KEPT = 1000;
// The pause after drawing grows with what was drawn, so that a flood leaves time for the rest.
const [PAUSE_MS, PAUSE_MS_EACH] = [60, 2];

function add(event, into) {
  const { kind, run_id, payload, seq } = event;
  const call = kind.startsWith("tool_") && `${run_id} ${payload.call_id}`;
  if (kind === "tool_result") {
    const asked = [...into.querySelectorAll(`[data-call="${CSS.escape(call)}"]`)].at(-1);
    if (asked) return showResult(asked, payload);
  }
  const item = eventView(event);
  if (!item) return;
  Object.assign(item.dataset, { seq }, kind === "tool_call" && { call });
  into.append(item);
}

export function timelinePanel({ task }, signal) {
  const list = h("ol.timeline");
  const earlier = h("button", { hidden: true, onclick: loadEarlier }, "Show earlier");
  const working = h(".hint.foot");
  let waiting = [];
  let timer = null;
  let drawn = 0;
  // The end of the first page, which the live events may overlap.
  let loadedTo = null;
  let room = KEPT;
  // The list has every event from this number on.
  let first = 0;

  /** In a flood only the latest are drawn. The others are behind `earlier`. */
  function drawWaiting() {
    timer = null;
    if (loadedTo === null) return;
    if (waiting.length > room) {
      waiting = waiting.slice(-room);
      [first, earlier.hidden] = [waiting[0].seq, false];
      fill(list);
    }
    drawn = waiting.length;
    for (const event of waiting.splice(0)) add(event, list);
    for (const item of [...list.children].slice(0, -room)) {
      [first, earlier.hidden] = [Number(item.dataset.seq) + 1, false];
      item.remove();
    }
  }
  async function loadEarlier() {
    const before = first;
    room += KEPT;
    const page = await read("timeline.list", { task: task.id, before, limit: PAGE }).catch(toast);
    if (!page || before !== first) return;
    const older = document.createDocumentFragment();
    for (const event of page.events) add(event, older);
    list.prepend(older);
    [first, earlier.hidden] = [page.events[0]?.seq, !page.more];
  }

  onEvent(signal, (event) => {
    if (event.task_id !== task.id || event.seq <= loadedTo) return;
    waiting.push(event);
    timer ??= setTimeout(drawWaiting, PAUSE_MS + PAUSE_MS_EACH * drawn);
  });
  read("timeline.list", { task: task.id, limit: PAGE }).then(({ events, more }) => {
    [first, earlier.hidden] = [events[0]?.seq, !more];
    loadedTo = events.at(-1)?.seq ?? 0;
    waiting = [...events, ...waiting.filter(({ seq }) => seq > loadedTo)];
    drawWaiting();
  }, toast);

  const request = task.text && h(".bubble", h("b", "The request"), h("p.text", prose(task.text)));
  const draw = ({ row }) => fill(working, row.status === "running" && h("span.pulse", "Working"));
  return { element: h(".scroll.follows", h(".page", request, earlier, list, working)), draw };
}
