// The project's cards. The daemon says where each may go, and what going there does.

import { buttons, take } from "../actions.js";
import { dialog } from "../dialogs.js";
import { fill, h, keepingFocus, patch } from "../dom.js";
import { ago, number } from "../format.js";
import { icon } from "../icons.js";
import { newCard } from "../intent.js";
import { changesStanding, keepFresh } from "../live.js";
import { bar, failure, labels, proof, standing } from "../parts.js";
import { currentProject } from "../projects.js";
import { link } from "../router.js";
import { read } from "../rpc.js";

/** For a keyboard or a finger, in place of dragging. */
function chooseMove({ task, moves }) {
  function choice(offer) {
    function onclick({ target }) {
      target.closest("dialog").close();
      take(offer, task);
    }
    return h("button", { type: "button", onclick }, offer.label);
  }
  dialog({
    title: "Move the card",
    body: [h("p.subject", task.title), h(".choices", Object.values(moves).map(choice))],
  });
}

function cardView(card, lane, drag) {
  const { task, assignments, actions, moves } = card;
  const movable = Object.keys(moves).length > 0;
  function onkeydown(event) {
    if (event.key === "m" && movable && !event.defaultPrevented && !event.ctrlKey && !event.metaKey)
      chooseMove(card);
  }
  function ondragstart({ dataTransfer }) {
    dataTransfer.effectAllowed = "move";
    dataTransfer.setData("text/plain", task.id);
    drag(card);
  }
  const menu = h(
    "button.quiet",
    { "aria-label": `Move ${task.title}`, onclick: () => chooseMove(card) },
    icon("more"),
  );
  const gate = lane.gate ? actions.filter((offer) => offer.name.startsWith("approve")) : [];
  const agents = [...new Set(assignments.map((each) => each.agent))];
  return h(
    "article.card",
    { draggable: String(movable), ondragstart, ondragend: () => drag(null), onkeydown },
    h(".line.small", h("span.id", task.id), ago(task.updated), movable && menu),
    h(
      "a",
      { href: link("task", task.id), draggable: "false", "data-item": true, "data-key": task.id },
      task.title,
    ),
    h(
      ".tags",
      task.standing !== lane.title && standing(task),
      proof(task),
      labels(task),
      agents.map((name) => h("span.tag", icon("agent"), name)),
    ),
    buttons(gate, task, { lead: false }),
  );
}

export function board(_, signal) {
  const project = currentProject();
  const lanes = h(".lanes");
  const views = new Map();
  let dragged = null;
  let latest = [];

  function drag(card) {
    dragged = card;
    for (const [column, { element }] of views)
      element.dataset.drop = card ? (column in card.moves ? "yes" : "no") : "";
    if (!card) draw(latest);
  }
  function laneView({ column, title, gate }) {
    const [count, cards] = [h("span.count"), h(".cards")];
    const ondragover = (event) => dragged?.moves[column] && event.preventDefault();
    function ondrop(event) {
      event.preventDefault();
      const { moves, task } = dragged;
      drag(null);
      take(moves[column], task);
    }
    const head = h(
      "h2",
      title,
      count,
      gate && h("span.gate", { title: "Only you take a card on from here" }, icon("lock"), "Gate"),
    );
    const element = h(
      "section.lane",
      { "aria-label": title, ondragenter: ondragover, ondragover, ondrop },
      head,
      cards,
    );
    views.set(column, { element, count, cards });
    return element;
  }
  function draw(result) {
    latest = result;
    // A card that is drawn again would drop out of the hand.
    if (dragged) return;
    keepingFocus(lanes, () => {
      patch(lanes, result, laneView, (lane) => lane.column);
      for (const lane of result) {
        fill(views.get(lane.column).count, number(lane.total));
        patch(views.get(lane.column).cards, lane.cards, (card) => cardView(card, lane, drag));
      }
    });
  }
  const load = () => read("board.show", {}, project.root);
  keepFresh({
    signal,
    load,
    draw,
    fail: (error) => fill(lanes, failure(error)),
    matters: changesStanding,
  });
  const add = h("button", { onclick: newCard }, icon("plus"), "New card");
  return h("section.screen", bar("Board", h("span.count", project.name), h(".spacer"), add), lanes);
}
