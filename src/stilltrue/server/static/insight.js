// Insight: four looks beneath the facts.

import { authors } from "./authors.js";
import { links } from "./links.js";
import { lived } from "./lived.js";
import { heading, tabs } from "./parts.js";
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
  const labels = [...TABS].map(([name, [label]]) => [name, label]);
  const choice = tabs("Insight", "insight", labels, current);
  const lead = "What connects your facts, what keeps coming up, and whose words they are.";
  return { node: [heading("Beneath the facts", lead), choice, body], refresh: body.reload };
}
