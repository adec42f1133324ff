// What the owner can decide about a fact.

import { Problem, emit, get, mayChange, post, session } from "./api.js";
import { debounced, h } from "./dom.js";
import { button, dialog, field, guarded, notice, region, submit, toast } from "./parts.js";
import { STATUSES, TOPIC_NAMES, count, date, number, quoted } from "./words.js";

const LISTED = 8;

export const mayUndo = () => !session.reach.confined;

/** With no id, the owner's last decision. */
export async function undo(id) {
  const restored = await post("/api/undo", { id });
  toast(`Undone: ${quoted(restored.text)}`);
  emit("changed");
}

/**
 * `shown` is a fact or an inference as the page drew it. An answer to that is not an answer to
 * what another tab, an assistant or later words have since made of it.
 */
export async function decide(shown, verb, outcome, body) {
  const { id, text } = shown;
  const why = await get(`/api/facts/${id}`).catch((error) => {
    if (error.code !== 404) throw error;
  });
  const fresh = why?.fact ?? why?.inference;
  if (!fresh || fresh.status !== shown.status || fresh.merged_into) {
    const now = !fresh ? "Gone" : fresh.merged_into ? "Merged" : STATUSES[fresh.status][0];
    emit("changed");
    throw new Problem(`Nothing was done: ${quoted(text)} has changed meanwhile. Now: ${now}.`, 409);
  }
  await post(`/api/facts/${id}/${verb}`, body);
  toast(`${outcome}: ${quoted(text)}`, mayUndo() && button("Undo", () => undo(id), "inverse"));
  emit("changed");
}

export const confirm = (fact) => decide(fact, "confirm", "Confirmed as true today");

function correct(fact) {
  const text = h("textarea.said", { rows: 3, required: true, autofocus: true }, fact.text);
  const onsubmit = guarded(async () => {
    await decide(fact, "correct", "Corrected", { text: text.value });
    box.close();
  });
  const box = dialog("Correct this", h("form.stack", { onsubmit },
    field("What it should say, in your own words", text),
    h("div.buttons.end", button("Cancel", () => box.close()), submit("Save"))));
}

/** A search among the facts. `choose` gets the one that is picked. */
export function picker(label, selection, fits, choose) {
  const oninput = debounced(() => found.reload());
  const words = h("input", { type: "search", maxlength: 200, autofocus: true, oninput });
  const searched = { ...selection, topic: null };
  const wanted = () =>
    (words.value.trim() ? { ...searched, words: words.value, labels: TOPIC_NAMES } : selection);
  const found = region(
    () => post("/page/facts", wanted()),
    ({ topics }) => {
      const facts = topics.flatMap((topic) => topic.rows.map((row) => row.fact)).filter(fits);
      if (!facts.length) return h("p.muted", "Nothing fits. Type a word to search every topic.");
      const choice = (fact) => h("li", button(fact.text, () => choose(fact), "choice.said"));
      return h("ul.choices", facts.slice(0, 20).map(choice));
    });
  return h("div.stack", field(label, words), found);
}

function merge(fact) {
  const fits = (other) =>
    other.id !== fact.id && other.space === fact.space && other.speaker === fact.speaker;
  const choose = async (other) => {
    await decide(fact, "merge", "Merged into the other", { into: other.id });
    box.close();
  };
  const box = dialog("Merge with another", h("div.stack",
    h("blockquote.said", fact.text),
    picker("Which one says the same? It will stay.", { topic: fact.topic }, fits, choose)));
}

function losses(title, things) {
  const line = (thing) =>
    h("li", h("span.said", thing.text), " ", h("span.muted", date(thing.at ?? thing.said_at)));
  return things.length > 0 && h("section",
    h("h3", title),
    h("ul.losses", things.slice(0, LISTED).map(line),
      things.length > LISTED && h("li.muted", `and ${number(things.length - LISTED)} more`)));
}

/** `target` names an id or a conversation. Nothing goes until its preview has been shown. */
export async function erase(target) {
  const { facts, episodes, redacted } = await post("/api/erase/preview", target);
  const destroy = async () => {
    await post("/api/erase", target);
    for (const open of [...document.querySelectorAll("dialog")].reverse()) open.close();
    toast("Erased for good.");
    emit("erased");
    emit("changed");
  };
  const box = dialog("Erase for good?", h("div.stack",
    losses(`${count(facts.length, "fact")} will be destroyed`, facts),
    losses(`${count(episodes.length, "message")} will be destroyed`, episodes),
    losses(`${count(redacted.length, "message")} will lose those words`, redacted),
    notice("bad", "This cannot be undone, and importing the same file will not bring it back."),
    h("div.buttons.end",
      button("Keep it", () => box.close(), "plain", { autofocus: true }),
      button("Erase for good", destroy, "danger"))));
}

/** The buttons that apply to a fact as it stands. */
export function actions(fact) {
  if (!mayChange(fact)) return h("p.muted", "This token may read this, but not change it.");
  const believed = ["current", "doubted"].includes(fact.status);
  const act = (label, action, kind = "small") =>
    button(label, action, kind, { "data-key": `${fact.id} ${label.replace("Unl", "L")}` });
  const verb = (label, ...how) => act(label, () => decide(fact, ...how));
  return h("div.buttons", { role: "group", "aria-label": "Decide" },
    act(believed ? "Still true" : "It is true", () => confirm(fact)),
    believed && !fact.locked &&
      verb("No longer true", "settle", "Marked as no longer true", { still_true: false }),
    act("Correct", () => correct(fact)),
    fact.locked
      ? verb("Unlock", "unlock", "Unlocked, so later words can change it")
      : believed && verb("Lock", "lock", "Locked against anything said later"),
    believed && act("Merge", () => merge(fact)),
    fact.status !== "rejected" && verb("Reject", "reject", "Rejected as never true"),
    !session.reach.confined && act("Erase", () => erase({ id: fact.id }), "small.risky"));
}

/** The buttons that apply to an inference as it stands. */
export function inferenceActions(inference) {
  const { id, status, confirmed_by } = inference;
  const act = (label, action) => button(label, action, "small", { "data-key": `${id} ${label}` });
  const open = ["proposed", "confirmed"].includes(status) && confirmed_by !== "user";
  return !session.reach.confined && h("div.buttons",
    open && act("That’s right", () => decide(inference, "confirm", "Confirmed")),
    status === "rejected"
      ? act("Undo rejection", () => undo(id))
      : act("Reject", () => decide(inference, "reject", "Rejected")));
}
