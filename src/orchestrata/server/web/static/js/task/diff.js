// A change, file by file. Whatever is not on the screen is counted, and a click away.

import { toast } from "../dialogs.js";
import { fill, h, visible } from "../dom.js";
import { counted, number } from "../format.js";
import { icon } from "../icons.js";
import { failure } from "../parts.js";
import { chooseProject } from "../projects.js";
import { link } from "../router.js";
import { read } from "../rpc.js";

const SIGNS = { added: "+", removed: "−" };

function lineView(line) {
  const span = ([text, style, changed]) =>
    style || changed
      ? h(`span.${style}.${changed ? "changed" : ""}`, visible(text))
      : visible(text);
  const cut =
    line.cut &&
    h("span.unseen", ` and ${counted(line.cut, "more character")}; orchestrata review prints them`);
  return h(
    `tr.${line.kind}`,
    h("td.old", line.old),
    h("td.new", line.new),
    h("td.plus", SIGNS[line.kind]),
    h("td.code", line.spans.map(span), cut),
  );
}

const tally = (added, removed) =>
  h("span.tally", h("span.good", `+${number(added)}`), h("span.bad", `−${number(removed)}`));

function fileView(file, task, loadFrom) {
  const lines = h("tbody");
  const more = h("button.more", { onclick: () => loadMore().catch(toast) });
  function add(part) {
    lines.append(...part.lines.map(lineView));
    fill(more, `Show more: ${counted(part.more, "line")} not shown`).hidden = !part.more;
  }
  async function loadMore() {
    more.disabled = true;
    add(await loadFrom(lines.childElementCount).finally(() => (more.disabled = false)));
  }
  add(file);
  const name = h(
    "span.path.mono",
    file.renamed_from && [visible(file.renamed_from), " → "],
    visible(file.path),
  );
  const why = {
    href: link("graph", file.path),
    title: "What else changed this file",
    "aria-label": `History of ${file.path}`,
    onclick: () => chooseProject(task.project_root),
  };
  const head = h(
    "summary",
    name,
    file.notes.map((note) => h("span.tag", note)),
    h(".spacer"),
    tally(file.added, file.removed),
    h("a.mark", why, icon("graph")),
  );
  return h("details.panel.file", { open: true }, head, h("table.diff", lines), more);
}

export function diffView(task, left_out) {
  const element = h("section.files", h("p.hint", h("span.pulse", "Reading the change")));
  async function load(more) {
    const { commit, files } = await read("diff.show", { task: task.id, left_out, ...more });
    if (commit !== (left_out ? task.left_out_commit : task.commit))
      throw new Error("The task has newer work than this.");
    return files;
  }
  function draw(files) {
    const sum = (name) => files.reduce((total, file) => total + file[name], 0);
    const title = `${counted(files.length, "file")} ${left_out ? "saved, but left out of the change" : "changed"}`;
    const view = (file, place) =>
      fileView(file, task, async (start) => (await load({ file: place, start }))[0]);
    fill(element, h("h2.heading", title, tally(sum("added"), sum("removed"))), files.map(view));
  }
  load().then(draw, (error) => fill(element, failure(error)));
  return element;
}
