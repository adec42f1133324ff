// Review: a short, ranked inbox of what only the owner can settle.

import { decide, mayUndo, undo } from "./actions.js";
import { get } from "./api.js";
import { h, swap } from "./dom.js";
import { button, empty, guarded, heading, link, pill, region } from "./parts.js";
import { openWhy, quotation } from "./why.js";
import { ago, reason } from "./words.js";

export const MOST_QUESTIONS = 12;
export const questions = () => get(`/api/review?limit=${MOST_QUESTIONS}`);

const LASTING = {
  ask: "Is this still true?", yes: "Still true", no: "No longer true",
  denied: "Marked as no longer true.",
};
const KINDS = {
  doubt: { ...LASTING, name: "Doubt", tone: "doubt", sides: ["Said before", "Said later"] },
  "check-in": { ...LASTING, name: "Check-in", tone: "info", sides: ["Last heard"] },
  held: {
    name: "Held back", tone: "bad", sides: ["The claim", "What was really said"],
    yes: "It is true", no: "Reject it", denied: "Rejected. Only you can bring it back.",
  },
  proposal: {
    name: "Guess", tone: "guess", sides: ["The guess", "Because you said"],
    yes: "That’s right", no: "Reject it", denied: "Rejected. It will not return.",
  },
};

export function review() {
  let [found, place, undoing] = [[], 0, false];
  const list = h("ol.inbox");

  const settle = (still_true) => async () => {
    if (!found[place]) return;
    const { id, kind } = found[place];
    await decide(id, "settle", still_true ? "Confirmed." : KINDS[kind].denied, { still_true });
    // Else a quick second key would answer the same question again.
    found = found.filter((each) => each.id !== id);
    move(place);
  };
  const evidence = () => found[place] && openWhy(found[place].id);
  const draw = () =>
    swap(list, found.map((each, index) => (index === place ? open(each) : closed(each, index))));

  function move(to) {
    place = Math.max(Math.min(to, found.length - 1), 0);
    draw();
    list.querySelector(".question")?.focus();
  }

  function closed({ id, kind, text, at }, index) {
    const label = [pill(KINDS[kind].name, KINDS[kind].tone), h("span.said", text),
      h("span.muted", ago(at))];
    return h("li", button(label, () => move(index), "waiting", { "data-key": id }));
  }

  function open(question) {
    const { name, tone, ask, yes, no, sides } = KINDS[question.kind];
    const keyed = (label, key, action, kind) =>
      button([label, h("kbd", { "aria-hidden": true }, key)], action, kind, {
        "aria-keyshortcuts": key, "data-key": key,
      });
    const side = (title, ...quotes) => h("div.side", h("h3", title), quotes);
    const named = { "aria-label": `${name}: ${question.text}`, "data-key": "question" };
    return h("li", h(`section.card.question.${tone}`, { tabindex: -1, ...named },
      h("div.buttons", pill(name, tone), h("span.muted", `${place + 1} of ${found.length}`)),
      h("h2", ask ?? question.question),
      h("div.sides",
        side(sides[0], quotation(question)),
        sides[1] && side(sides[1], question.quotes.slice(0, 3).map(quotation))),
      question.reason && h("p.muted", reason(question.reason)),
      h("div.buttons",
        keyed(yes, "Y", settle(true), "primary"),
        keyed(no, "N", settle(false), "plain"),
        keyed("Evidence", "E", evidence, "quiet"),
        found.length > 1 && keyed("Skip", "J", () => move((place + 1) % found.length), "quiet"))));
  }

  const inbox = region(questions, (fresh) => {
    // What an undo brought back is opened. Otherwise the same question stays under the keys.
    const known = new Set(found.map((each) => each.id));
    const back = undoing ? fresh.findIndex((each) => !known.has(each.id)) : -1;
    const same = fresh.findIndex((each) => each.id === found[place]?.id);
    [found, undoing] = [fresh, false];
    place = [back, same, 0].find((index) => index >= 0);
    draw();
    const text = "Nothing is in doubt, held back or due for a check-in.";
    return found.length ? list : empty("check", "All settled", text, link("See it all", "#/now"));
  });
  const undoLast = async () => {
    await undo();
    undoing = true;
  };

  const lead = "The memory does not decide these for you. The most useful comes first.";
  const hint = h("div.buttons.hints",
    h("span.muted.for-keys", h("kbd", "J"), " ", h("kbd", "K"), " to move"),
    mayUndo() && button(["Undo my last decision", h("kbd", { "aria-hidden": true }, "U")],
      undoLast, "small.quiet"));
  return {
    node: [heading("Worth a second look", lead), inbox, hint],
    refresh: inbox.reload,
    keys: {
      j: () => move(place + 1), k: () => move(place - 1), e: evidence,
      y: guarded(settle(true)), n: guarded(settle(false)), u: mayUndo() && guarded(undoLast),
    },
  };
}
