// Recent decisions, each with its undo.

import { undo } from "./actions.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { button, pill, region } from "./parts.js";
import { opener } from "./why.js";
import { STEPS, ago, author } from "./words.js";

const STEP = 10;

export function decisions() {
  let limit = STEP;
  const more = () => {
    limit *= 2;
    return node.reload();
  };
  const node = region(() => get(`/api/decisions?limit=${limit + 1}`), (found) =>
    found.length > 0 && h("section.card.stack.tight", h("h2", "Recent decisions"),
      h("ul.sources", found.slice(0, limit).map(decision)),
      found.length > limit && h("div", button("Show more", more, "small", { "data-key": "more" }))));
  return node;
}

function decision({ id, about, text, action, code, actor, at }) {
  const [name, tone] = code === "corrected" ? ["Corrected", "past"] : STEPS[action];
  return h("li",
    h("div", opener({ id: about, text }, id),
      h("p.meta", pill(name, tone), h("span", `by ${author(actor)}, ${ago(at)}`))),
    button("Undo", () => undo(id), "small", { "aria-label": `Undo: ${name}, ${text}` }));
}
