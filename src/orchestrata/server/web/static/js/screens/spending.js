// What was spent, day by day.

import { fill, h, patch } from "../dom.js";
import { compact, counted, day, money, number, tokens, words } from "../format.js";
import { keepFresh } from "../live.js";
import { bar, empty, failure, segments } from "../parts.js";
import { currentProject } from "../projects.js";
import { read } from "../rpc.js";

const COLOURS = 7;
const CHOICES = {
  by: [
    ["agent", "Agent"],
    ["model", "Model"],
    ["project", "Project"],
  ],
  measure: [
    ["usd", "Dollars"],
    ["tokens", "Tokens"],
  ],
  days: [
    [7, "7 days"],
    [30, "30 days"],
    [90, "90 days"],
  ],
};
const chosen = { by: "agent", measure: "usd", days: 30 };

const colour = (place) => `series-${Math.min(place, COLOURS)}`;
const percent = (part) => `${100 * part}%`;

/** A round number that four steps of reach the value. */
function stepFor(value) {
  const power = 10 ** Math.floor(Math.log10((value || 1) / 4));
  return [1, 2, 2.5, 5, 10].map((factor) => factor * power).find((step) => 4 * step >= value);
}

function chart({ days, series }, measure) {
  const shown = measure === "usd" ? money : compact;
  const sums = days.map((_, place) => series.reduce((sum, each) => sum + each[measure][place], 0));
  const step = stepFor(Math.max(...sums));
  function column(date, place) {
    const parts = series
      .map((each, rank) => [each.name, each[measure][place], colour(rank)])
      .filter(([, value]) => value > 0);
    const tip = h(
      ".tip",
      h("b", day(date), h("span", shown(sums[place]))),
      parts.map(([name, value, look]) =>
        h("p", h(`i.swatch.${look}`), name, h("span", shown(value))),
      ),
    );
    const stack = parts.map(([, value, look]) =>
      h(`i.${look}`, { style: { height: percent(value / step / 4) } }),
    );
    const isNamed = (days.length - 1 - place) % Math.ceil(days.length / 7) === 0;
    return h(
      `.day.${place < days.length / 2 ? "early" : "late"}`,
      stack,
      isNamed && h("small", day(date)),
      tip,
    );
  }
  const grid = [4, 3, 2, 1, 0].map((count) => h("div", h("small", shown(count * step))));
  const label = `Spending on each of ${counted(days.length, "day")}. The table below has the totals.`;
  return h(
    ".chart",
    { role: "img", "aria-label": label },
    h(".grid", grid),
    h(".days", days.map(column)),
  );
}

function table({ series }) {
  const row = ({ name, total }, place) => {
    const figures = [
      number(total.calls),
      ...[total.input_tokens, total.output_tokens, total.cache_read_tokens].map(compact),
      cost(total),
    ];
    return h(
      "tr",
      h("th", { scope: "row" }, h(`i.swatch.${colour(place)}`), name),
      figures.map((figure) => h("td", figure)),
    );
  };
  const head = [words(chosen.by), "Calls", "Input", "Output", "Cached", "Cost"].map((name) =>
    h("th", name),
  );
  return h("table.figures", h("thead", h("tr", head)), h("tbody", series.map(row)));
}

const cost = (total) => `${total.usd === null ? "up to " : ""}${money(total.charged_usd)}`;

function report(result) {
  const { total, today_usd, usd_per_day } = result;
  const stat = (name, value, note) => h(".panel.stat", h("small", name), h("b", value), note);
  const used = { min: 0, max: usd_per_day, value: today_usd, "aria-label": "Of the daily limit" };
  return h(
    ".page",
    h(
      ".stats",
      stat(
        "Today",
        money(today_usd),
        h(".line.small", h("progress", used), `of ${money(usd_per_day)}`),
      ),
      stat(
        counted(result.days.length, "day"),
        cost(total),
        h(
          "small",
          total.usd === null
            ? "An unknown price counts at a ceiling rate"
            : `${money(total.charged_usd / result.days.length)} a day`,
        ),
      ),
      stat("Tokens", compact(tokens(total)), h("small", `in ${counted(total.calls, "call")}`)),
    ),
    total.calls
      ? [h(".panel", chart(result, chosen.measure)), h(".panel.wide", table(result))]
      : empty(
          "spending",
          "Nothing was spent",
          "Every model call that an agent makes is counted here.",
        ),
  );
}

export function spending(_, signal) {
  const [controls, body] = [h(".controls"), h(".scroll")];
  function draw(result) {
    const group = ([name, value]) =>
      segments(words(name), CHOICES[name], value, (other) => refresh((chosen[name] = other)));
    patch(controls, Object.entries(chosen), group);
    patch(body, [[result, chosen]], () => report(result));
  }
  const load = () =>
    read("spending.report", { by: chosen.by, days: chosen.days }, currentProject()?.root);
  const refresh = keepFresh({
    signal,
    load,
    draw,
    fail: (error) => fill(body, failure(error)),
    matters: ({ kind }) => kind === "usage",
  });
  return h("section.screen", bar("Spending", h(".spacer"), controls), body);
}
