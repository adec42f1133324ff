// Why: the evidence, checks, history and forecast behind one fact or inference.

import { actions, erase, inferenceActions } from "./actions.js";
import { get, post, session } from "./api.js";
import { h } from "./dom.js";
import { bar, button, drawer, link, messageOf, pill, region, statusPill } from "./parts.js";
import {
  INFERENCES, STEPS, TOPICS, ago, author, chance, date, hearsay, reason, speaker,
} from "./words.js";

const MOST_MESSAGES = 4; // shown amid their conversations
const MARGIN = 240; // characters on each side of the quoted words
const CHECKS = {
  entailment: "A model checked that this follows from the cited words",
  "own words": "These are the speaker’s own words",
  implication: "Implied, and not stated",
  answer: "An answer to the assistant’s question",
  unchecked: "Reported, with nothing to check it against",
  finding: "The agent’s own finding: you did not say it, and nothing checked it",
  translation: "A model checked that this follows from a translation of the cited words",
};

/** Someone's words, as a button that opens the evidence behind them. */
export const opener = (thing, key = thing.id, label = thing.text) =>
  h("button.opener.said", {
    type: "button", "data-key": key, "aria-haspopup": "dialog", onclick: () => openWhy(thing.id),
  }, label);

export function openWhy(id) {
  const body = region(() => get(`/api/facts/${id}`), (why) => (why.fact ? fact : inference)(why));
  drawer("Why this is here", body);
}

const section = (title, ...children) => h("section.stack.tight", h("h3", title), children);

function fact({ fact, quotes, causes, history, implies, corrects }) {
  const spans = [...fact.evidence, ...history.map((event) => event.span).filter(Boolean)];
  const [said, outdating] = [quotes, causes].map(surroundings);
  const later = fact.status === "doubted" ? "What puts it in doubt" : "What ended it";
  return h("div.why",
    h("div.stack.tight",
      h("div.buttons", statusPill(fact.status), fact.locked && pill("Locked", "info"),
        fact.basis === "reported" && pill(hearsay(fact), "doubt"),
        pill(TOPICS[fact.topic], "past")),
      h("div.sides.origin",
        h("div.side", h("h3", "The fact"), h("p.statement.said", fact.text)),
        h("div.side.good", h("h3", "From these words"), citedWords(quotes, said))),
      h("p.muted", `Written down by ${author(fact.author)}`,
        fact.speaker && `, about ${fact.speaker}`, `. Last confirmed ${ago(fact.confirmed_at)}.`),
      !fact.implied_by && !fact.merged_into && actions(fact)),
    section("Where it was said", conversations(quotes, said, spans, "good")),
    causes.length > 0 && section(later, conversations(causes, outdating, spans, "doubt")),
    corrects.length > 0 && section("What it corrects",
      h("ul.losses", corrects.map((each) => h("li", opener(each))))),
    section("Was it really said?", fact.claims.map(claim)),
    fact.status === "current" && section("Will it stay true?", forecast(fact)),
    implies.length > 0 && section("Guesses drawn from it, never told as fact",
      h("ul.losses", implies.map((guess) => h("li", guess.text)))),
    section("Every change", h("ol.history", history.map(step))),
    h("div", { onclick: (event) => event.target.closest("a")?.closest("dialog").close() },
      link("See what it is linked to", `#/insight/links/${fact.id}`)));
}

function inference({ inference, reason: grounds, facts, quotes, original }) {
  return h("div.why",
    h("div.stack.tight",
      h("div.buttons", statusPill(inference.status), pill(INFERENCES[inference.kind], "past")),
      h("p.statement.said", inference.text),
      h("p.muted", `Nobody said this. Worked out by ${author(inference.author)}. `,
        reason(grounds)),
      inferenceActions(inference)),
    original && section("Before a model reworded it", h("p.said", original)),
    facts.length > 0 && section("It rests on",
      h("ul.losses", facts.slice(-20).map((each) => h("li", opener(each))))),
    section("The words behind it", quotes.map(quotation)));
}

export const quotation = (quote) =>
  h("figure.quote", h("blockquote.said", quote.text),
    h("figcaption.muted", date(quote.at), quote.citation && ` · ${quote.citation}`));

/** The turns around the latest quotes, with those that overlap joined into one passage. */
async function surroundings(quotes) {
  const ids = [...new Set(quotes.map((quote) => quote.episode))].slice(-MOST_MESSAGES);
  const around = (id) => get(`/api/messages/${id}/conversation?around=1`).catch((error) => {
    if (error.code !== 404) throw error;
    return []; // a withheld message, of which only the quote may be shown
  });
  let passages = [];
  for (const turns of await Promise.all(ids.map(around))) {
    const shared = (turn) => turns.some(({ id }) => id === turn.id);
    const other = passages.find((passage) => passage.some(shared)) ?? [];
    const joined = other.length && shared(other[0]) && other[0].id !== turns[0].id
      ? [...turns, ...other]
      : [...other, ...turns];
    passages = [...passages.filter((passage) => passage !== other),
      [...new Map(joined.map((turn) => [turn.id, turn])).values()]];
  }
  return passages.filter((passage) => passage.length);
}

/** The words of the latest passage that the fact cites: an answer comes with its question. */
const citedWords = (quotes, passages) => region(() => passages, (found) => {
  const cited = (found.at(-1) ?? []).flatMap((turn) => {
    const own = quotes.filter((quote) => quote.episode === turn.id);
    return own.length ? h("figure.quote", h("figcaption.who", speaker(turn)),
      h("blockquote.said", own.map((quote) => quote.text).join(" … "))) : [];
  });
  if (cited.length) return h("div.stack.tight", cited);
  return quotes.length ? quotation(quotes.at(-1)) : h("p.muted", "Nothing that was said.");
});

const conversations = (quotes, passages, spans, tone) => region(() => passages, (found) => {
  const shown = new Set(found.flat().map((turn) => turn.id));
  const others = quotes.filter((quote) => !shown.has(quote.episode));
  return h("div.stack.tight",
    found.map((turns) => conversation(turns, quotes, spans, tone)),
    others.length > 0 && h("details", { open: !found.length },
      h("summary", `${others.length} more`), h("div.stack.tight", others.map(quotation))));
});

function conversation(turns, quotes, spans, tone) {
  const quoteOf = (turn) => quotes.find((quote) => quote.episode === turn.id);
  const cited = turns.filter(quoteOf);
  const said = cited.findLast((turn) => turn.role === "user") ?? cited.at(-1);
  const own = (turn) => (quoteOf(turn) ? spans.filter((span) => span.episode === turn.id) : []);
  const eraser = (label, target) => button(label, () => erase(target), "small.quiet");
  const { citation } = quoteOf(said);
  return h(`div.conversation.${tone}`,
    turns.map((turn) => h(`div.turn.${turn.role === "user" ? "theirs" : "reply"}`,
      h("span.who", speaker(turn)), h("p", marked(turn.text, own(turn))))),
    h("div.conversation-foot",
      h("span.muted", date(said.at), citation && ` · ${citation}`),
      !session.reach.confined && h("span",
        eraser("Erase message", { id: said.id }),
        said.conversation && eraser("Erase conversation", { conversation: said.conversation }))));
}

/** Spans count code points, where a JavaScript string counts UTF-16 units. */
function marked(text, spans) {
  const letters = Array.from(text);
  const part = (from, to) => letters.slice(from, to).join("");
  const ordered = spans.toSorted((a, b) => a.start - b.start);
  let at = Math.max((ordered[0]?.start ?? 0) - MARGIN, 0);
  const pieces = [at > 0 && "… "];
  for (const { start, end } of ordered) {
    if (end <= at) continue;
    pieces.push(part(at, start), h("mark", part(Math.max(at, start), end)));
    at = end;
  }
  return [pieces, part(at, at + MARGIN), at + MARGIN < letters.length && " …"];
}

function claim({ text, score, supported, check }) {
  const tone = supported ? "good" : "bad";
  return h("div.gauge",
    h("span.said", text),
    h(`strong.${tone}`, supported ? "Passed" : "Failed", ` · ${score.toFixed(2)}`),
    bar(score, tone), h("span.muted", `${CHECKS[check]}.`));
}

function forecast(fact) {
  const node = h("div.stack.tight", h("p.muted", "Working it out…"));
  const gauge = (label, share) =>
    h("div.gauge", h("span", label), h("strong", chance(share)), bar(share, "doubt"));
  const draw = ([found]) => found
    ? [gauge("Chance that it has already changed", found.stale),
      gauge("Chance that it is untrue in 90 days", found.risk),
      h("p.muted", found.reasons.map(reason).join(" "))]
    : [h("p.muted", "There is no forecast for this.")];
  post("/page/forecast", [fact.id])
    .then(draw, (error) => [h("p.muted", messageOf(error))])
    .then((parts) => node.replaceChildren(...parts));
  return node;
}

function step(event) {
  const [title, tone] = STEPS[event.action];
  const sure = event.probability !== null && event.action !== "quarantined";
  return h(`li.${tone}`,
    h("div", h("strong", title), " ", h("span.muted", date(event.at))),
    h("p.muted", event.reason && `${reason(event.reason)} `, `Recorded by ${author(event.actor)}`,
      sure && `, ${chance(event.probability)} sure`, "."));
}
