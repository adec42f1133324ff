// Review: a short, ranked inbox of what only the owner can settle.

import { decide, mayUndo, undo } from "./actions.js";
import { get } from "./api.js";
import { decisions } from "./decisions.js";
import { h, swap } from "./dom.js";
import { button, empty, guarded, heading, link, pill, region } from "./parts.js";
import { openWhy, quotation } from "./why.js";
import { ago, reason } from "./words.js";

export const MOST_QUESTIONS = 12;
export const questions = () => get(`/api/review?limit=${MOST_QUESTIONS}`);

// A question that has only just opened by itself has not been read, so no key is meant for it.
const TIME_TO_READ = 800;
const LASTING = {
  ask: "Is this still true?", yes: "Still true", no: "No longer true",
  denied: "Marked as no longer true",
};
const KINDS = {
  doubt: {
    ...LASTING, name: "Doubt", tone: "doubt", sides: ["Said before", "Said later"],
    status: "doubted",
  },
  "check-in": {
    ...LASTING, name: "Check-in", tone: "info", sides: ["Last heard"], status: "current",
  },
  held: {
    name: "Held back", tone: "bad", sides: ["The claim", "What was really said"],
    yes: "It is true", no: "Reject it", denied: "Rejected", status: "quarantined",
  },
  proposal: {
    name: "Guess", tone: "guess", sides: ["The guess", "Because you said"],
    yes: "That’s right", no: "Reject it", denied: "Rejected", status: "proposed",
  },
};

function isOnScreen(node) {
  const { top, bottom } = node.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

export function review() {
  let [found, place, undoing, answering, unread] = [[], 0, false, false, null];
  const list = h("ol.inbox");

  const settle = (still_true) => async (event) => {
    if (!found[place] || answering || unread) return;
    const byKey = !event;
    if (byKey && !isOnScreen(list.querySelector(".question blockquote"))) return reveal();
    const { id, kind, text } = found[place];
    const { status, denied } = KINDS[kind];
    answering = true;
    await decide({ id, text, status }, "settle", still_true ? "Confirmed" : denied, { still_true })
      .finally(() => (answering = false));
    const next = found[place]?.id === id ? found[place + 1] : found[place];
    found = found.filter((each) => each.id !== id);
    move(next ? found.indexOf(next) : found.length);
    holdAnswers();
  };
  const evidence = () => found[place] && openWhy(found[place].id);
  const draw = () =>
    swap(list, found.map((each, index) => (index === place ? open(each) : closed(each, index))));

  function holdAnswers(hold = true) {
    clearTimeout(unread);
    unread = hold ? setTimeout(holdAnswers, TIME_TO_READ, false) : null;
    for (const answer of list.querySelectorAll("[data-key=Y], [data-key=N]")) {
      answer.ariaDisabled = hold || null;
    }
  }

  function reveal() {
    const question = list.querySelector(".question");
    question?.focus({ preventScroll: true });
    const fits = question?.offsetHeight < innerHeight * 0.7;
    question?.scrollIntoView({ block: fits ? "nearest" : "start" });
  }

  function move(to) {
    place = Math.max(Math.min(to, found.length - 1), 0);
    draw();
    reveal();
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
        "aria-disabled": "YN".includes(key) && unread ? true : null,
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
    if (found.length && same < 0 && back < 0) holdAnswers();
    [found, undoing] = [fresh, false];
    place = [back, same, 0].find((index) => index >= 0);
    draw();
    if (back >= 0) queueMicrotask(reveal);
    const text = "Nothing is in doubt, held back or due for a check-in.";
    return found.length ? list : empty("check", "All settled", text, link("See it all", "#/now"));
  });
  const undoLast = async () => {
    await undo();
    undoing = true;
  };

  const recent = mayUndo() ? decisions() : null;
  const lead = "The memory does not decide these for you. The most useful comes first.";
  const hint = h("div.buttons.hints",
    h("span.muted.for-keys", h("kbd", "J"), " ", h("kbd", "K"), " to move"),
    mayUndo() && button(["Undo my last decision", h("kbd", { "aria-hidden": true }, "U")],
      undoLast, "small.quiet"));
  return {
    node: [heading("Worth a second look", lead), inbox, hint, recent],
    refresh: () => [inbox, recent].forEach((part) => part?.reload()),
    keys: {
      j: () => move(place + 1), k: () => move(place - 1), e: evidence,
      y: guarded(settle(true)), n: guarded(settle(false)), u: mayUndo() && guarded(undoLast),
    },
  };
}
