// Lived memory: what was said, beside what is remembered of it.

import { get } from "./api.js";
import { h } from "./dom.js";
import { bar, empty, pager, pill, region } from "./parts.js";
import { count, date, percent } from "./words.js";

const LATENT = 0.1;
const VERDICTS = {
  preservation: ["Intact", "good"], compression: ["Lost detail", "info"],
  reframing: ["Coloured by feeling", "guess"], elaboration: ["Embellished", "doubt"],
  contradiction: ["Contradicts it", "bad"], unrelated: ["Unrelated", "bad"],
};
const feeling = (affect) => (affect > 0.2 ? "pleasant" : affect < -0.2 ? "painful" : "neutral");

export function lived() {
  let offset = 0;
  const go = (to) => {
    offset = to;
    return node.reload();
  };
  const node = region(() => get(`/page/lived?offset=${offset}`), ({ mood, total, rows }) => {
    const about = "A second memory, for characters and companions, that fades and drifts on " +
      "purpose. It never touches your facts.";
    if (!total) {
      return empty("insight", "No lived memory here", about,
        h("code.command", 'stilltrue lived experience "..."'));
    }
    return h("div.stack",
      h("p.muted", `${about} Its mood is ${feeling(mood)}.`),
      rows.map(pair), pager(offset, total, go));
  });
  return node;
}

function pair({ said, at, traces }) {
  const remembered = traces.map((trace) => trace.gist).join(" ");
  return h("div.card.sides",
    h("div.side", h("h2", `Said, ${date(at)}`),
      h("p.said", traces.length ? unshared(said, remembered, "span.lost") : said)),
    h("div.side.guess", h("h2", "Remembered"),
      traces.map((each) => trace(each, said)),
      !traces.length && h("p.muted", "Nothing. It did not stand out.")));
}

const trace = ({ gist, verdict, strength, affect, accesses }, said) => [
  h("p.said", unshared(gist, said, "mark")),
  h("p.meta", pill(...VERDICTS[verdict]),
    h("span", bar(strength, "guess"), strength < LATENT ? "dormant" : `${percent(strength)} vivid`),
    h("span", feeling(affect)), h("span", `came to mind ${count(accesses, "time")}`)),
];

/** The text, with each run of words that the other text lacks wrapped in `selector`. */
function unshared(text, other, selector) {
  const bare = (word) => word.toLowerCase().replace(/\p{P}/gu, "");
  const spare = Map.groupBy(other.split(/\s+/), bare);
  const runs = [];
  for (const word of text.split(/\s+/)) {
    const shared = spare.get(bare(word))?.pop() !== undefined;
    if (runs.at(-1)?.shared === shared) runs.at(-1).words += ` ${word}`;
    else runs.push({ shared, words: word });
  }
  return runs.map(({ shared, words }) => [shared ? words : h(selector, words), " "]);
}
