// Writing an entry, and what became of it.

import { emit, events, get, post, refreshStatus, session } from "./api.js";
import { h, swap } from "./dom.js";
import { button, field, guarded, notice, region, statusPill, submit } from "./parts.js";
import { opener } from "./why.js";
import { HIDDEN, quoted } from "./words.js";

const PAUSED = "Not saved: memory is paused. Your words are still here, for when you resume it.";
const today = () => new Date().toLocaleDateString("sv");

// One form for as long as the page is open, so that a change of view loses no words.
let current = null;
export const entry = () => (current ??= newEntry());
events.addEventListener("erased", () => current?.forget());

function newEntry() {
  let written = null; // the last entry: its id, words and day
  const text = h("textarea.said", {
    rows: 5, required: true, placeholder: "I moved to Bristol last month.",
  });
  const day = h("input", { type: "date", max: today(), onfocus: () => (day.max = today()) });
  const refusal = h("div", { role: "alert" });

  async function fate(entry) {
    // In this order, so that an entry that has been read has all of its facts.
    const { found: [turn] } = await post(`/api/messages/${entry.id}/transcript`);
    return { entry, turn, facts: await get(`/api/messages/${entry.id}/effects`) };
  }

  /** Words that did not become memory go back in the box, once, unless it is in use again. */
  function giveBack(entry) {
    if (!entry.givenBack && !text.value) [text.value, day.value] = [entry.words, entry.day];
    entry.givenBack = true;
  }

  async function keep(entry) {
    // A fact takes its date from the words that it cites.
    const sources = entry.day ? [entry.id] : [];
    const fact = await post("/api/facts", { text: entry.words, sources });
    written = { ...entry, id: fact.sources.at(-1) };
    emit("changed");
  }

  const outcome = region(() => written && fate(written), (found) => {
    if (!found) return null;
    const { entry, turn, facts } = found;
    entry.pending = turn.pending;
    if (turn.hidden.length && !facts.length) giveBack(entry);
    const reasons = turn.hidden.map((reason) => notice("doubt", HIDDEN[reason]));
    const list = facts.length > 0 &&
      h("ul.losses", facts.map((fact) => h("li", statusPill(fact.status), " ", opener(fact))));
    if (list || reasons.length) return h("div.stack.tight", reasons, list);
    if (turn.pending) {
      const again = session.reach.confined && button("Look again", outcome.reload, "small");
      return h("div.spread", h("p.muted", "Saved. Reading it…"), again);
    }
    const words = quoted(entry.words);
    return h("div.spread", h("p.muted", `Saved, but no lasting fact was found in ${words}.`),
      button("Keep it as a fact", () => keep(entry), "small"));
  });

  const onsubmit = guarded(async () => {
    const entry = { words: text.value, day: day.value };
    const at = entry.day && entry.day !== today() ? new Date(`${entry.day}T12:00`) : null;
    swap(refusal);
    [{ id: entry.id }] = await post("/api/messages", { messages: entry.words, at });
    // A paused memory takes a message without complaint, and does not store it.
    written = await fate(entry).then(() => entry, (error) => {
      if (error.code !== 404) return entry;
      swap(refusal, notice("bad", PAUSED));
      return null;
    });
    if (written && text.value === entry.words) text.value = "";
    if (written) day.value = "";
    await refreshStatus();
    emit("changed");
  });

  const forget = () => {
    if (text.value === written?.words) text.value = day.value = "";
    written = null;
    outcome.reload();
  };
  const node = h("section.card.stack", h("h2", "Write an entry"),
    h("form.stack", { onsubmit },
      field("In your own words", text),
      h("div.spread", field("When, if not today", day), submit("Remember this"))),
    refusal, h("div", { role: "status" }, outcome));
  const update = () => {
    if (!session.status.paused) swap(refusal);
    if (written?.pending) outcome.reload();
  };
  return { node, refresh: outcome.reload, update, forget };
}
