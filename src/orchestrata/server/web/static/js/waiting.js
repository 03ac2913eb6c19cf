// What waits for a person. It is loaded once for the badge and the inbox, as that reads many tasks.

import { toast } from "./dialogs.js";
import { changesStanding, keepFresh } from "./live.js";
import { read } from "./rpc.js";

const MOST = 200;
const news = new EventTarget();
let latest;

export function keepInboxFresh(signal) {
  function draw(inbox) {
    latest = inbox;
    news.dispatchEvent(new Event("inbox"));
  }
  const load = () => read("inbox.list", { limit: MOST });
  keepFresh({ signal, load, draw, fail: toast, matters: changesStanding });
}

export function onInbox(signal, draw) {
  news.addEventListener("inbox", () => draw(latest), { signal });
  if (latest) draw(latest);
}
