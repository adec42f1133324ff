// Why: the evidence, checks, history and forecast behind one fact or inference.

import { actions, erase, inferenceActions } from "./actions.js";
import { events, get, post, session } from "./api.js";
import { h } from "./dom.js";
import { bar, button, dialog, link, messageOf, pill, region, statusPill } from "./parts.js";
import { INFERENCES, TOPICS, ago, author, capital, chance, date, reason } from "./words.js";

const MOST_CONVERSATIONS = 3;
const MARGIN = 240; // characters on each side of the quoted words
const CHECKS = {
  entailment: "A model checked that this follows from the cited words",
  "own words": "These are the speaker’s own words",
  implication: "Implied, and not stated",
  answer: "An answer to the assistant’s question",
  unchecked: "Reported, with nothing to check it against",
};
const STEPS = {
  stated: ["Said", "good"], confirmed: ["Confirmed", "good"], doubted: ["Put in doubt", "doubt"],
  superseded: ["Ended", "past"], expired: ["Ran out", "past"], quarantined: ["Held back", "bad"],
  rejected: ["Rejected", "bad"], withdrawn: ["Challenge withdrawn", "good"],
  locked: ["Locked", "good"], unlocked: ["Unlocked", "past"], merged: ["Merged", "past"],
  undone: ["Decision undone", "past"], queued: ["Check-in planned", "info"],
  offered: ["Check-in offered to the assistant", "info"], asked: ["Check-in asked", "info"],
};

/** Someone's words, as a button that opens the evidence behind them. */
export const opener = (thing, key = thing.id, label = thing.text) =>
  h("button.opener.said", {
    type: "button", "data-key": key, "aria-haspopup": "dialog", onclick: () => openWhy(thing.id),
  }, label);

export function openWhy(id) {
  document.querySelector("dialog.drawer")?.close();
  const body = region(() => get(`/api/facts/${id}`), (why) => (why.fact ? fact : inference)(why));
  const drawer = dialog("Why this is here", body, "drawer");
  const refresh = () => drawer.open && body.reload();
  events.addEventListener("changed", refresh);
  drawer.addEventListener("close", () => events.removeEventListener("changed", refresh));
}

const section = (title, ...children) => h("section.stack.tight", h("h3", title), children);

function fact({ fact, quotes, causes, history, implies }) {
  const spans = [...fact.evidence, ...history.map((event) => event.span).filter(Boolean)];
  const later = fact.status === "doubted" ? "What puts it in doubt" : "What ended it";
  return h("div.why",
    h("div.stack.tight",
      h("div.buttons", statusPill(fact.status), fact.locked && pill("Locked", "info"),
        fact.basis === "reported" && pill("Second-hand", "doubt"),
        pill(TOPICS[fact.topic], "past")),
      h("p.statement.said", fact.text),
      h("p.muted", `Written down by ${author(fact.author)}`,
        fact.speaker && `, about ${fact.speaker}`, `. Last confirmed ${ago(fact.confirmed_at)}.`),
      !fact.implied_by && !fact.merged_into && actions(fact)),
    section("Where it was said", conversations(quotes, spans, "good")),
    causes.length > 0 && section(later, conversations(causes, spans, "doubt")),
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

function conversations(quotes, spans, tone) {
  const distinct = [...new Map(quotes.map((quote) => [quote.episode, quote])).values()];
  const earlier = distinct.slice(0, -MOST_CONVERSATIONS);
  return [
    distinct.slice(-MOST_CONVERSATIONS).map((quote) => conversation(quote, spans, tone)),
    earlier.length > 0 && h("details", h("summary", `${earlier.length} more`),
      h("div.stack.tight", earlier.map(quotation))),
  ];
}

function conversation(quote, spans, tone) {
  const load = () => get(`/api/messages/${quote.episode}/conversation?around=1`).catch((error) => {
    if (error.code !== 404) throw error;
    return []; // a withheld message, of which only the quote may be shown
  });
  return region(load, (turns) => {
    const said = turns.find((turn) => turn.id === quote.episode);
    if (!said) return quotation(quote);
    const own = spans.filter((span) => span.episode === said.id);
    const eraser = (label, target) => button(label, () => erase(target), "small.quiet");
    return h(`div.conversation.${tone}`,
      turns.map((turn) => h(`div.turn.${turn.role === "user" ? "theirs" : "reply"}`,
        h("span.who", speaker(turn)), h("p", marked(turn.text, turn === said ? own : [])))),
      h("div.conversation-foot",
        h("span.muted", date(said.at), quote.citation && ` · ${quote.citation}`),
        !session.reach.confined && h("span",
          eraser("Erase message", { id: said.id }),
          said.conversation && eraser("Erase conversation", { conversation: said.conversation }))));
  });
}

function speaker(turn) {
  if (turn.origin === "document") return "Document";
  if (turn.origin === "reported") return "Reported";
  return turn.speaker ?? (turn.role === "user" ? "You" : capital(turn.role));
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
