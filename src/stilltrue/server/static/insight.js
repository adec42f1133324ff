// Insight: four looks beneath the facts.

import { authors } from "./authors.js";
import { h } from "./dom.js";
import { links } from "./links.js";
import { lived } from "./lived.js";
import { heading } from "./parts.js";
import { threads } from "./threads.js";

const TABS = new Map([
  ["links", ["Links", links]],
  ["threads", ["Patterns", threads]],
  ["authors", ["Authors", authors]],
  ["lived", ["Lived memory", lived]],
]);

export function insight(tab, id) {
  const current = TABS.has(tab) ? tab : "links";
  const body = TABS.get(current)[1](id);
  const tabs = h("nav.tabs", { "aria-label": "Insight" }, [...TABS].map(([name, [label]]) =>
    h("a", {
      href: `#/insight/${name}`, "data-key": name, "aria-current": name === current ? "page" : null,
    }, label)));
  const lead = "What connects your facts, what keeps coming up, and whose words they are.";
  return { node: [heading("Beneath the facts", lead), tabs, body], refresh: body.reload };
}
