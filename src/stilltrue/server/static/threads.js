// Threads and patterns: what nobody said outright, but several conversations suggest.

import { inferenceActions } from "./actions.js";
import { emit, get, post, session } from "./api.js";
import { h } from "./dom.js";
import { button, empty, pill, region, statusPill, toast } from "./parts.js";
import { opener } from "./why.js";
import { INFERENCES, ago, count } from "./words.js";

const STEP = 8;
const KINDS = ["abstraction", "response", "thread", "pattern", "cluster"];

/** The built-in wording is a title and some quotations, which read better as a list. */
function wording(inference) {
  const [, title, quotes] = inference.text.match(/^([^"]+): "(.*)"$/s) ?? [];
  return title
    ? [opener(inference, inference.id, title),
      h("ol.history", quotes.split('"; "').map((quote) => h("li.guess", quote)))]
    : opener(inference);
}

export const inferenceCard = (inference) =>
  h("div.card.stack.tight.inference",
    h("div.buttons", statusPill(inference.status), pill(INFERENCES[inference.kind], "past")),
    wording(inference),
    h("div.spread",
      h("p.muted", `${count(inference.occasions, "conversation")} · ${ago(inference.at)}`),
      inference.kind !== "summary" && inferenceActions(inference)));

async function look() {
  const { added, changed, model_error } = await post("/api/sleep");
  toast(model_error ?? `Done: ${added} new, ${changed} changed.`);
  emit("changed");
}

export function threads() {
  let [limit, open] = [STEP, false];
  const listed = (query) => get(`/api/inferences?${query}&limit=${limit + 1}`);
  const live = async (kind) =>
    (await listed(`kind=${kind}`)).filter((each) => each.status !== "rejected");
  const load = () => Promise.all([listed("status=rejected"), ...KINDS.map(live)]);
  const ontoggle = (event) => (open = event.target.open);
  const more = () => {
    limit *= 2;
    return node.reload();
  };
  const node = region(load, ([rejected, ...kinds]) => {
    const again = !session.reach.confined &&
      button("Look again now", look, "plain", { "data-key": "look" });
    if (!kinds.flat().length && !rejected.length) {
      const text = "They are looked for while you are away, once a subject has come up twice.";
      return empty("insight", "No threads or patterns yet", text, again);
    }
    const note = "Nobody said these outright. A guess is not told to your assistant until it is " +
      "borne out.";
    return h("div.stack", h("div.spread", h("p.muted", note), again),
      h("div.cards", kinds.flatMap((found) => found.slice(0, limit)).map(inferenceCard)),
      rejected.length > 0 && h("details.rejected", { open, ontoggle },
        h("summary", "What you rejected"),
        h("div.cards", rejected.slice(0, limit).map(inferenceCard))),
      [rejected, ...kinds].some((found) => found.length > limit) &&
        h("div", button("Show more", more, "plain", { "data-key": "more" })));
  });
  return node;
}
