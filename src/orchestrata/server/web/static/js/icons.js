// Line drawings on a grid of 16.

import { svg } from "./dom.js";

const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const RING = ring(8, 8, 6);

const PATHS = {
  inbox: "M2 9l1.8-5.5h8.4L14 9v3.5H2zM2 9h3.5l1 1.7h3l1-1.7H14",
  tasks: "M6 4h8M6 8h8M6 12h8M2.5 4h.5M2.5 8h.5M2.5 12h.5",
  board: "M2 3h3v10H2zM6.8 3h2.6v6H6.8zM11.2 3H14v8h-2.8z",
  spending: "M3 13V9M6.3 13V5.5M9.7 13V8M13 13V3",
  memory: "M4 2.5h8v11L8 10.7 4 13.5z",
  graph: `${ring(3.5, 8, 1.7)}${ring(12, 3.8, 1.7)}${ring(12, 12.2, 1.7)}M5.1 7.2l5.3-2.6M5.1 8.8l5.3 2.6`,
  plus: "M8 3v10M3 8h10",
  close: "M4 4l8 8M12 4l-8 8",
  check: "M3.5 8.5l3 3 6-7",
  search: `${ring(7, 7, 4.5)}M10.4 10.4L14 14`,
  back: "M10 3L5 8l5 5",
  chevron: "M6 4l4 4-4 4",
  more: "M3.5 8h.4M7.8 8h.4M12.1 8h.4",
  theme: `${RING}M8 2v12M8 5l4.5 0M8 8h6M8 11h4.5`,
  keys: "M1.5 4h13v8h-13zM4.5 6.8h.1M8 6.8h.1M11.5 6.8h.1M5.5 9.5h5",
  leave: "M6.5 2.5H3v11h3.5M7 8h7M11.5 5.5L14 8l-2.5 2.5",
  branch: `${ring(4.5, 12, 1.6)}${ring(11.5, 4.5, 1.6)}M4.5 2.5v7.9M11.5 6.1c0 3-7 1.5-7 4.3`,
  commit: `${ring(8, 8, 2.5)}M1.5 8h4M10.5 8h4`,
  file: "M4 2h5l3.5 3.5V14H4zM9 2v3.5h3.5",
  folder: "M2 4h4l1.5 1.5H14v7H2z",
  agent: "M3 5.5h10V13H3zM8 5.5V2.8M6 8.6v1M10 8.6v1",
  person: `${ring(8, 5.3, 2.6)}M3 13.5c.6-4.3 9.4-4.3 10 0`,
  tool: "M3 4.5L6.5 8 3 11.5M8.5 12H13",
  said: "M2.5 3h11v8h-6l-3 2.5V11h-2z",
  lock: "M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 0 1 5 0v2",
  shield: "M8 1.8l5 1.9v4c0 3.2-2.2 5.3-5 6.5-2.8-1.2-5-3.3-5-6.5v-4z",
  verified: "M8 1.8l5 1.9v4c0 3.2-2.2 5.3-5 6.5-2.8-1.2-5-3.3-5-6.5v-4zM5.9 8l1.5 1.5 2.8-3.2",
  warning: "M8 2.3l6.3 11H1.7zM8 6.7v2.8M8 11.4v.1",
  question: `${RING}M6.3 6.4a1.75 1.75 0 1 1 2.5 1.6c-.6.3-.8.6-.8 1.1M8 11.2v.1`,
  idle: RING,
  working: "M8 2a6 6 0 1 1-6 6",
  waiting: `${RING}M8 4.8V8l2 1.4`,
  good: `${RING}M5.5 8.2l1.8 1.8 3.2-3.8`,
  bad: `${RING}M8 5v3.5M8 10.9v.1`,
  done: `${ring(4.5, 3.5, 1.5)}${ring(4.5, 12.5, 1.5)}${ring(12, 8.5, 1.5)}M4.5 5v6M4.5 5c.5 2.5 3 3.5 6 3.5`,
};

export function icon(name) {
  return svg(
    `svg.icon.icon-${name}`,
    { viewBox: "0 0 16 16", "aria-hidden": "true" },
    svg("path", { d: PATHS[name] }),
  );
}
