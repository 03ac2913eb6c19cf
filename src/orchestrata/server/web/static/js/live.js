// Keeping what is on the screen true, as events arrive.

import { daemon } from "./rpc.js";

// These say what an agent is doing, and change no task's standing.
const CHATTER = new Set([
  "stage_progress",
  "tool_call",
  "tool_result",
  "stage_enter",
  "stage_exit",
]);
const LEAST_PAUSE_MS = 150;

export const changesTasks = (event) => !CHATTER.has(event.kind);
export const changesStanding = (event) => changesTasks(event) && event.kind !== "usage";

export function onEvent(signal, listener) {
  daemon.addEventListener("event", ({ detail }) => listener(detail), { signal });
}

/**
 * Loads and draws now, and again after each event that `matters`. Returns a way to ask for that.
 * One load runs at a time, and a slow one is followed by a longer pause, to spare the daemon.
 */
export function keepFresh({ signal, load, draw, fail, matters = changesTasks }) {
  let isStale = false;
  let isBusy = false;
  async function refresh() {
    isStale = true;
    if (isBusy) return;
    isBusy = true;
    while (isStale && !signal.aborted) {
      isStale = false;
      const started = performance.now();
      await load()
        .then(
          (result) => signal.aborted || draw(result),
          (error) => signal.aborted || fail(error),
        )
        .catch(reportError);
      const pause = Math.max(LEAST_PAUSE_MS, Math.min(2000, 3 * (performance.now() - started)));
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
    isBusy = false;
  }
  onEvent(signal, (event) => matters(event) && refresh());
  // An assignment or a memory changes with no event.
  daemon.addEventListener("changed", refresh, { signal });
  addEventListener("focus", refresh, { signal });
  refresh();
  return refresh;
}

/** A signal that ends with `outer`, or when the next one is asked for. */
export function oneAtATime(outer) {
  let current;
  return () => {
    current?.abort();
    current = new AbortController();
    return AbortSignal.any([outer, current.signal]);
  };
}
