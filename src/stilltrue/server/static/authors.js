// Who wrote the memory, and what models have changed in it.

import { emit, get, post, session } from "./api.js";
import { h } from "./dom.js";
import { PAGE, bar, button, dialog, empty, pager, pill, region, toast } from "./parts.js";
import { opener } from "./why.js";
import { author, capital, count, number, percent } from "./words.js";

const OUTCOMES = { "in use": "good", refused: "bad", reverted: "past", replaced: "past" };

export function authors() {
  let offset = 0;
  const go = (to) => {
    offset = to;
    return node.reload();
  };
  const node = region(() => get("/api/audit"), (audit) => {
    if (!audit.authors.length) {
      return empty("person", "Nothing is written yet", "Every line will name its author here.");
    }
    const { rewrites, generic, over_retrieved } = audit;
    const inUse = new Set(rewrites.filter((r) => r.outcome === "in use").map((r) => r.model));
    return h("div.stack",
      h("section.card.stack", h("h2", "Who wrote this memory down"),
        ownWords(audit.authors),
        audit.authors.map((each) => share(each, inUse.has(each.author)))),
      h("section.card.stack", h("h2", "What chat models reworded"),
        rewrites.slice(offset, offset + PAGE).map(rewrite), pager(offset, rewrites.length, go),
        !rewrites.length && h("p.muted", "No chat model has reworded anything. ",
          "If one does, each change will show here, and you can take it back.")),
      h("div.pair",
        outliers("Vaguest", "Recent lines of mostly stock or common words.", generic, percent),
        outliers("Most used", "Recalled more than the average line.", over_retrieved,
          (score) => `${score.toFixed(1)}×`)));
  });
  return node;
}

/** Whoever wrote a fact down, its words may be the speaker's own. */
function ownWords(authors) {
  const [own, all] = ["verbatim", "facts"].map((key) =>
    authors.reduce((sum, each) => sum + each[key], 0));
  return own > 0 && h("p", `In the speaker’s own words: ${number(own)} of ${count(all, "fact")}.`);
}

function share({ author: name, facts, inferences, share, rulings }, revertible) {
  const wrote = facts + inferences > 0;
  const work = [count(facts, "fact"), count(inferences, "summary or link", "summaries and links"),
    `${count(rulings, "ruling")} on what changed`];
  return h("div.gauge",
    h("strong", author(name) === name ? name : capital(author(name))),
    h("span", wrote && `wrote down ${share < 0.01 ? "under 1%" : percent(share)} of the text`),
    wrote && bar(share, "good"),
    h("span.muted", work.filter((part) => !part.startsWith("0")).join(" · ")),
    revertible && !session.reach.confined && button("Take back", () => revert(name), "small"));
}

function revert(model) {
  const go = async () => {
    const changed = await post("/api/revert", { model });
    box.close();
    toast(`${count(changed, "text")} restored.`);
    emit("changed");
  };
  const box = dialog("Take back its rewording?", h("div.stack",
    h("p", "Everything that ", h("strong", model), " reworded gets its earlier wording again."),
    h("div.buttons.end", button("Cancel", () => box.close()), button("Take back", go, "primary"))));
}

function rewrite({ model, diff, outcome, faults }) {
  const pieces = diff.split(/(\[-.*?-\]|\{\+.*?\+\})/).map((piece, index) =>
    index % 2 ? h(piece.startsWith("[") ? "del" : "ins", piece.slice(2, -2)) : piece);
  return h("div.stack.tight.rewrite",
    h("div.buttons", pill(capital(outcome), OUTCOMES[outcome]), h("span.muted", model)),
    h("p.said", pieces),
    faults.length > 0 && h("p.muted", `Stopped because: ${faults.join("; ")}.`));
}

const outliers = (title, meaning, found, score) =>
  h("section.card.stack.tight", h("h2", title), h("p.muted", meaning),
    found.length
      ? h("ul.ranked", found.map((each) =>
        h("li", opener(each, `${title} ${each.id}`), h("span.muted", score(each.score)))))
      : h("p", "Nothing stands out."));
