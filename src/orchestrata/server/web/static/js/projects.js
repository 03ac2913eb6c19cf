// The projects that the daemon knows, and the one that new work, the board and memory are about.

import { toast } from "./dialogs.js";
import { h, patch } from "./dom.js";
import { icon } from "./icons.js";
import { keepFresh } from "./live.js";
import { select } from "./parts.js";
import { read } from "./rpc.js";

export const NO_PROJECT = "Run `orchestrata web` in a git repository, and it appears here.";
let known = [];
// Each tab keeps its own, and a new one starts with the last that was chosen.
let chosen;

export const knownProjects = () => known;
export const currentProject = () => known.find(({ root }) => root === chosen) ?? known[0];

export async function loadProjects() {
  const all = await read("project.list", {});
  const isShared = (name) => all.filter((each) => each.name === name).length > 1;
  known = all.map(({ name, root, sessions }) => {
    // New work starts in the checkout that the page was opened from.
    const checkout = sessions[localStorage.session];
    return {
      name: isShared(name) ? root : name,
      root,
      place: checkout ? localStorage.session : root,
      checkout: checkout ?? root,
    };
  });
  chosen ??= localStorage.project ?? known[0]?.root;
}

export function chooseProject(root) {
  if (root === chosen) return;
  chosen = localStorage.project = root;
  dispatchEvent(new Event("projectchange"));
}

export function projectChooser(signal) {
  const element = h(".project");
  function draw() {
    const choices = known.map(({ root, name }) => [root, name]);
    const attributes = {
      "aria-label": "Project",
      "data-key": "project",
      onchange: ({ target }) => chooseProject(target.value),
    };
    element.hidden = !known.length;
    patch(element, [[choices, chosen]], () =>
      h("label", icon("folder"), select(attributes, choices, currentProject()?.root)),
    );
  }
  const matters = ({ kind, project }) =>
    kind === "queued" && !known.some(({ name }) => name === project);
  keepFresh({ signal, load: loadProjects, draw, fail: toast, matters });
  addEventListener("projectchange", draw, { signal });
  draw();
  return element;
}
