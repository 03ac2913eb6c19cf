// A task's limits, as fields. They are sent as typed, and the daemon reads them.

import { h } from "./dom.js";
import { field } from "./parts.js";

const LIMITS = {
  usd: "Most dollars",
  tokens: "Most tokens",
  timeout: "Timeout",
  attempts: "Attempts",
};

export function limitFields(placeholder) {
  return h(
    ".fields",
    Object.entries(LIMITS).map(([name, label]) => field(label, h("input", { name, placeholder }))),
  );
}

export function limitsIn(values) {
  const given = Object.keys(LIMITS).map((name) => [name, values[name].trim()]);
  return Object.fromEntries(given.filter(([, value]) => value));
}
