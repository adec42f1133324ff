// The links around one fact: what came before it on the left, and after it on the right.

import { inferenceActions, picker } from "./actions.js";
import { events, get } from "./api.js";
import { h, svg } from "./dom.js";
import { button, dialog, empty, region, statusPill } from "./parts.js";
import { inferenceCard } from "./threads.js";
import { opener } from "./why.js";
import { month, number } from "./words.js";

const FAMILIES = {
  temporal: "In sequence", narrative: "Same story", resonance: "Alike", causal: "Cause and effect",
  epistemic: "Bears it out",
};
const family = (edge) => FAMILIES[edge.facet] ?? edge.facet;
const around = (fact) => `#/insight/links/${fact.id}`;

export function links(id) {
  let query = id ? `?id=${encodeURIComponent(id)}` : "";
  events.addEventListener("erased", () => (query = ""), { once: true });
  return region(() => get(`/page/links${query}`), draw);
}

function choose() {
  const go = (fact) => (location.hash = around(fact));
  dialog("Choose a fact", picker("Find a fact", { shelf: "history" }, () => true, go));
}

function draw({ fact, links, total, inferences }) {
  if (!fact) {
    const text = "Facts are linked when one replaces another, or they tell the same story.";
    return empty("insight", "No links yet", text);
  }
  const [before, after] = [true, false].map((earlier) => neighbours(links, earlier, fact));
  const cut = total > links.length ? ` Showing ${links.length} of ${number(total)}.` : "";
  const note = total
    ? `Choose a neighbour to move to it. A dashed line is only a guess.${cut}`
    : "Nothing is linked to this yet.";
  return h("div.stack",
    h("div.spread", h("p.muted", note), button("Choose a fact", choose)),
    h("div.card.graph",
      column("Earlier", before), wires(before, true),
      h("div.centre", h("div.node", statusPill(fact.status), opener(fact),
        h("span.muted", month(fact.said_at)))),
      wires(after, false), column("Later", after)),
    inferences.length > 0 && [h("h2", "Built on this"),
      h("div.cards", inferences.map(inferenceCard))]);
}

/** One for each fact, however many ways it is linked. */
function neighbours(links, earlier, centre) {
  const own = links.filter((link) => link.earlier === earlier);
  return [...Map.groupBy(own, (link) => link.fact.id).values()].map((ways) => {
    const [{ fact, edge: first }] = ways;
    const doubt = (earlier ? fact : centre).status === "doubted";
    const change = earlier
      ? (doubt ? "Put in doubt by this" : "Ended by this")
      : (doubt ? "Puts it in doubt" : "Ended it");
    const names = ways.map(({ edge }) => (edge ? family(edge) : change));
    const guess = ways.every(({ edge }) => edge && edge.status !== "confirmed");
    const tone = first ? "guess" : doubt ? "doubt" : "past";
    const edges = ways.map(({ edge }) => edge).filter(Boolean);
    return { fact, guess, tone, edges, label: names.join(" · ") + (guess ? " (a guess)" : "") };
  });
}

const column = (label, nodes) =>
  h("ul.nodes", { "aria-label": label }, nodes.map(({ fact, tone, label, edges }) =>
    h(`li.${tone}`, h("div.node",
      h("strong", label), h("a.said", { href: around(fact) }, fact.text),
      h("span.muted", month(fact.said_at)),
      edges.map((edge) => h("div.buttons", { role: "group", "aria-label": `Link: ${edge.text}` },
        edges.length > 1 && h("span.muted", family(edge)), inferenceActions(edge)))))));

function wires(nodes, earlier) {
  const wire = ({ tone, guess }, index) => {
    const y = ((index + 0.5) / nodes.length) * 100;
    const [from, to] = earlier ? [y, 50] : [50, y];
    const d = `M0 ${from}C55 ${from} 45 ${to} 100 ${to}`;
    return svg("path", { d, class: tone, "stroke-dasharray": guess ? "5 5" : null });
  };
  const frame = { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true };
  return h("div.wires", svg("svg", frame, nodes.map(wire)));
}
