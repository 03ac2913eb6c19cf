// Doing what the daemon offers. It names the method, its parameters and what to ask first.

import { dialog, draftArea, toast } from "./dialogs.js";
import { h, prose } from "./dom.js";
import { limitFields, limitsIn } from "./limits.js";
import { field } from "./parts.js";
import { send } from "./rpc.js";

const HARSH = new Set(["reject", "deny", "cancel"]);

/** As `send`, but asks for a code if the call needs the second factor. */
export async function act(method, params, project) {
  try {
    return await send(method, params, project);
  } catch (error) {
    if (error.kind !== "second_factor") throw error;
    const code = h("input", {
      name: "totp",
      inputmode: "numeric",
      autocomplete: "one-time-code",
      required: true,
    });
    const result = await dialog({
      title: "Second factor",
      body: [h("p", prose(error.message)), field("Code", code)],
      label: "Confirm",
      submit: ({ totp }) => send(method, { ...params, totp }, project),
    });
    if (result === undefined) throw error;
    return result;
  }
}

/** `task` is the row that the offer is about. */
export function take(offer, task) {
  const call = (more) => act(offer.method, { ...offer.params, ...more }, task.project_root);
  const hasLimits = offer.name === "resume";
  if (!offer.confirm && !offer.text && !hasLimits) return call().catch(toast);
  const words =
    offer.text && draftArea(`${offer.name} ${task.id}`, { rows: 4, required: offer.needs_text });
  return dialog({
    title: offer.label,
    body: [
      h("p.subject", task.title),
      offer.confirm && h("p.text", prose(offer.confirm)),
      words && field(offer.needs_text ? "What should change?" : "A note, if you like", words),
      hasLimits && limitFields("as before"),
    ],
    label: offer.label,
    look: HARSH.has(offer.name) ? "danger" : "primary",
    async submit(values) {
      await call({
        ...(words && { [offer.text]: words.value }),
        ...(hasLimits && { limits: limitsIn(values) }),
      });
      if (words) words.forget();
    },
  });
}

export function buttons(offers, task, { lead = true } = {}) {
  return offers.map((offer, place) => {
    async function onclick({ currentTarget: button, detail: clicks }) {
      // The second of two quick clicks could fall on the next thing that waits, unread.
      if (clicks > 1 || button.ariaBusy === "true") return;
      button.ariaBusy = "true";
      await take(offer, task);
      button.ariaBusy = "false";
    }
    const look = lead && place === 0 && !HARSH.has(offer.name) ? "primary" : "";
    const key = JSON.stringify([offer.name, offer.params]);
    return h(`button.offer.${look}`, { type: "button", "data-key": key, onclick }, offer.label);
  });
}
