// Numbers and times, in words.

import { h } from "./dom.js";

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const time = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const date = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const MINUTE = 60_000;

export const number = (value) => whole.format(value);
export const compact = (value) => short.format(value);
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const clock = (stamp) => time.format(new Date(stamp));
export const day = (iso) => date.format(new Date(`${iso}T12:00`));
export const tokens = (usage) => usage.input_tokens + usage.output_tokens;
export const words = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

export function money(usd) {
  if (usd === null) return "price unknown";
  const digits = usd > 0 && usd < 0.01 ? 4 : 2;
  return `$${usd.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits })}`;
}

export function seconds(count) {
  return count < 60
    ? `${count.toFixed(1)} s`
    : `${Math.floor(count / 60)} min ${Math.floor(count % 60)} s`;
}

function since(stamp) {
  const minutes = Math.floor((Date.now() - new Date(stamp)) / MINUTE);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes}m`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)}h`;
  return date.format(new Date(stamp));
}

export function ago(stamp) {
  return h("time.ago", { datetime: stamp, title: moment.format(new Date(stamp)) }, since(stamp));
}

setInterval(() => {
  for (const each of document.querySelectorAll("time.ago")) each.textContent = since(each.dateTime);
}, MINUTE / 2);
