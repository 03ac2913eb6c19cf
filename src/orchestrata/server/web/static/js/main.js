// Signs in, then shows the screen that the address names.

import { fill, h } from "./dom.js";
import { listenForKeys } from "./keys.js";
import { oneAtATime } from "./live.js";
import { empty } from "./parts.js";
import { NO_PROJECT, currentProject, loadProjects } from "./projects.js";
import { route } from "./router.js";
import { connect, daemon } from "./rpc.js";
import { board } from "./screens/board.js";
import { graph } from "./screens/graph.js";
import { inbox } from "./screens/inbox.js";
import { memory } from "./screens/memory.js";
import { spending } from "./screens/spending.js";
import { tasks } from "./screens/tasks.js";
import { shell } from "./shell.js";
import { signIn } from "./signin.js";
import { task } from "./task/task.js";

// Each takes the address's argument and a signal of its end. One with `open` takes later arguments.
const SCREENS = new Map(Object.entries({ inbox, tasks, task, board, spending, memory, graph }));
const OF_A_PROJECT = new Set([board, memory, graph]);
const noProject = () => empty("folder", "No project yet", NO_PROJECT);

function run(signal) {
  const main = h("main");
  const nextSignal = oneAtATime(signal);
  let shown;
  function show() {
    const { screen, argument } = route();
    let draw = SCREENS.get(screen) ?? inbox;
    if (OF_A_PROJECT.has(draw) && !currentProject()) draw = noProject;
    if (shown?.draw === draw && shown.element.open) return shown.element.open(argument);
    shown = { draw, element: draw(argument, nextSignal()) };
    fill(main, shown.element);
  }
  addEventListener("hashchange", show, { signal });
  addEventListener("projectchange", show, { signal });
  fill(document.body, shell(main, signal));
  listenForKeys(signal);
  show();
}

const signedIn = new AbortController();
function signedOut(why) {
  signedIn.abort();
  // Another tab has signed in.
  addEventListener("storage", ({ key, newValue }) => key === "token" && newValue && location.reload());
  document.title = "Orchestrata";
  fill(
    document.body,
    h(
      "main.alone",
      empty("lock", "You are signed out", `${why} Run \`orchestrata web\` to sign in.`),
    ),
  );
}

daemon.addEventListener("refused", () => signedOut(""));
try {
  await signIn();
  connect();
  await loadProjects();
  run(signedIn.signal);
} catch (error) {
  signedOut(error.message);
}
