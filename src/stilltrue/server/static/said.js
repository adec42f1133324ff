// Said: every conversation and document, to read, search and erase.

import { erase, mayUndo } from "./actions.js";
import { post, session } from "./api.js";
import { debounced, h } from "./dom.js";
import { PAGE, button, drawer, empty, heading, link, pager, pill, region, tabs } from "./parts.js";
import { withheld } from "./withheld.js";
import { HIDDEN, count, date, speaker } from "./words.js";

const REVISED = {
  superseded: "A later version replaced this, so it is no longer used.",
  doubted: "What may be a later version says otherwise, so this is used with a warning.",
};
const isFile = (turn) => ["document", "journal"].includes(turn.origin);
const noun = ({ name, opening }) =>
  (isFile(opening) ? "document" : name ? "conversation" : "message");
const title = (each) =>
  (isFile(each.opening) ? each.name?.replace(/^\w+:/, "") : null) ?? each.opening.text;
const whole = ({ name, opening }) => (name ? { conversation: name } : { id: opening.id });

const TABS = [["all", "Everything"], ["withheld", "Withheld"]];

export function said(tab) {
  const mayRestore = mayUndo();
  const current = mayRestore && tab === "withheld" ? tab : "all";
  const { node, refresh } = current === "all" ? everything() : withheld();
  const lead = "Every conversation and document, whether or not a fact came of it.";
  const choice = mayRestore && tabs("Said", "said", TABS, current);
  return { node: [heading("Everything that was said", lead), choice, node], refresh };
}

function everything() {
  const wanted = { query: "", offset: 0, limit: PAGE };
  const select = (change) => {
    Object.assign(wanted, { offset: 0 }, change);
    return list.reload();
  };
  const search = h("input", {
    type: "search", placeholder: "Find words or a file", "aria-label": "Find words or a file",
    maxlength: 200, oninput: debounced(() => select({ query: search.value })),
  });
  const tally = h("p.hidden", { role: "status" });
  const list = region(() => post("/api/conversations", wanted), ({ total, found }) => {
    tally.textContent = `${total} found`;
    const pages = pager(wanted.offset, total, (offset) => select({ offset }));
    if (found.length || pages) {
      return [h("ul.card.sources", found.map((each) => source(each, wanted.query))), pages];
    }
    if (wanted.query.trim()) {
      return empty("said", "Nothing here", "Nothing has all of those words. Search takes whole " +
        "words, and passes over hidden ones and the commonest.");
    }
    const text = "Each conversation and document will show here.";
    return empty("said", "Nothing has been said yet", text, link("Add something", "#/add"));
  });
  return { node: [h("div.tools", search), tally, list], refresh: list.reload };
}

function source(each, query) {
  const { opening, messages, at } = each;
  const size = count(messages, isFile(opening) ? "passage" : "message");
  return h("li",
    h("div",
      h("button.opener.said", {
        type: "button", "data-key": opening.id, "aria-haspopup": "dialog",
        onclick: () => read(each, query),
      }, title(each)),
      isFile(opening) && h("p.muted", opening.text),
      h("p.meta", h("span", `${isFile(opening) ? "Document, " : ""}${size}`), h("span", date(at)),
        opening.hidden.includes("sealed")
          ? pill("Lived memory", "guess")
          : each.withheld > 0 && pill(`${each.withheld} withheld`, "doubt"))),
    !session.reach.confined && button("Erase", () => erase(whole(each)), "small.quiet", {
      "aria-label": `Erase ${noun(each)}: ${title(each)}`,
    }));
}

function read(each, query) {
  const wanted = { query, offset: 0, limit: PAGE };
  const select = (change) => {
    Object.assign(wanted, { offset: 0 }, change);
    return body.reload();
  };
  const load = async () => {
    const path = `/api/messages/${each.opening.id}/transcript`;
    const page = await post(path, wanted);
    if (page.total || !wanted.query) return page;
    return post(path, Object.assign(wanted, { query: "" })); // it was found by its name
  };
  const body = region(load, ({ total, found }) => h("div.stack",
    h("div.buttons",
      total < each.messages && wanted.query &&
        button(`Show all ${count(each.messages, "message")}`, () => select({ query: "" }), "small"),
      !session.reach.confined &&
        button(`Erase ${noun(each)}`, () => erase(whole(each)), "small.risky")),
    found.map((one) => turn(one, each.messages > 1)),
    pager(wanted.offset, total, (offset) => select({ offset }), ["Earlier", "Later"])));
  drawer(isFile(each.opening) ? title(each) : "What was said", body);
}

function turn(said, oneOfMany) {
  const { id, text, role, at, citation, hidden, status } = said;
  return h("div.conversation",
    h(`div.turn.${role === "user" ? "theirs" : "reply"}`,
      h("span.who", speaker(said)), h("p", text)),
    status && h("p.notice.doubt", REVISED[status]),
    hidden.map((reason) => h("p.notice.doubt", HIDDEN[reason],
      reason === "withheld" && mayUndo() && h("a", { href: "#/said/withheld" }, "See or restore it"))),
    h("div.conversation-foot",
      h("span.muted", date(at), citation && ` · ${citation}`),
      oneOfMany && !session.reach.confined &&
        button("Erase message", () => erase({ id }), "small.quiet")));
}
