// What the owner asked to have forgotten, and the way to bring it back.

import { emit, get, post } from "./api.js";
import { h } from "./dom.js";
import { PAGE, button, checkbox, empty, pager, region, toast } from "./parts.js";
import { count, date, number } from "./words.js";

const LISTED = 5;
const ASKS = {
  previous: "You asked to forget what you had just said",
  this: "You said this off the record",
  named: "You asked to forget something",
  instead: "You took something back",
  next: "You took your next message off the record",
  off: "You went off the record",
  so_far: "You asked to forget a conversation so far",
  whole: "You took a whole conversation off the record",
};

async function restore(id) {
  await post("/api/undo", { id });
  toast("Restored. Your assistant can use it again.");
  emit("stored");
}

export function withheld() {
  let [words, offset] = [false, 0];
  const go = (to) => {
    offset = to;
    return list.reload();
  };
  const list = region(() => get(`/api/forgotten?words=${words}`), (found) => {
    if (!found.length) {
      return empty("said", "Nothing is withheld", "What you ask to have forgotten will show here.");
    }
    const page = found.slice(offset, offset + PAGE);
    return [h("ul.card.sources", page.map((each) => request(each, words))),
      pager(offset, found.length, go)];
  });
  const reveal = checkbox("Show the words", words, (on) => {
    words = on;
    list.reload();
  });
  const note = h("p.muted", "These words are still stored, but no assistant sees them.");
  return { node: [h("div.spread", note, reveal), list], refresh: list.reload };
}

function request({ id, asks, at, hidden, facts }, words) {
  const what = ASKS[asks] ?? "This was withheld";
  const messages = new Set(hidden.map((quote) => quote.episode)).size;
  return h("li",
    h("div", h("strong", what),
      h("p.meta", h("span", date(at)), h("span", count(messages, "message")),
        facts.length > 0 && h("span", count(facts.length, "fact"))),
      words && h("ul.losses", hidden.slice(0, LISTED).map((quote) => h("li.said", quote.text)),
        hidden.length > LISTED && h("li.muted", `and ${number(hidden.length - LISTED)} more`))),
    button("Restore", () => restore(id), "small", { "aria-label": `Restore: ${what}, ${date(at)}` }));
}
