// Now: what is believed, by topic, and how fresh each fact is.

import { actions, confirm } from "./actions.js";
import { mayChange, post } from "./api.js";
import { debounced, h, icon, svg, swap } from "./dom.js";
import { button, empty, heading, link, messageOf, pager, region, toast } from "./parts.js";
import { opener } from "./why.js";
import {
  AREAS, STATUSES, TOPICS, TOPIC_NAMES, ago, chance, date, hearsay, number,
} from "./words.js";

const SHELVES = {
  all: ["Found", "info"],
  used: ["In use", "info", "Nothing is in use at the moment."],
  believed: ["Believed", "good", "Nothing is believed at the moment."],
  doubted: ["In doubt", "doubt", "No later words have put anything in doubt."],
  ended: ["No longer true", "past", "Nothing has been replaced, or has run out."],
  held: ["Held back", "bad", "Nothing has failed the check that it was really said."],
  rejected: ["Rejected", "past", "You have not rejected anything."],
};
const AGEING = 0.1; // the chance of being stale from which a check-in is worth asking

export function now() {
  const wanted = { shelf: "used", topic: null, words: "", labels: TOPIC_NAMES, offset: 0 };
  const opened = new Set();
  const select = (change) => {
    Object.assign(wanted, { offset: 0 }, change);
    return list.reload();
  };
  const search = h("input", {
    type: "search", placeholder: "Find a fact", "aria-label": "Find a fact", maxlength: 200,
    oninput: debounced(() => {
      const words = search.value.trim();
      select({ words, shelf: words ? "all" : "used", topic: null });
    }),
  });
  const shelves = h("div.shelves", { role: "group", "aria-label": "Which facts" });
  const tools = h("div.tools", { hidden: true }, shelves, search);
  const tally = h("p.hidden", { role: "status" });

  function draw(picture) {
    tools.hidden = !picture.shelves.all && !wanted.words;
    const shown = Object.entries(SHELVES).filter(([shelf]) => shelf !== "all" || wanted.words);
    swap(shelves, shown.map(([shelf, [label, tone]]) =>
      button([h("strong", number(picture.shelves[shelf])), label], () => select({ shelf }),
        `shelf.${tone}`, { "aria-pressed": shelf === wanted.shelf, "data-key": shelf })));
    tally.textContent = `${picture.topics.reduce((sum, each) => sum + each.total, 0)} found`;
    if (tools.hidden) return welcome();
    const back = wanted.topic && h("p", button("All topics", () => select({ topic: null })));
    if (!picture.topics.length) {
      const why = wanted.words ? "No fact here has those words." : SHELVES[wanted.shelf][2];
      return [back, empty("now", "Nothing here", why)];
    }
    const areas = Object.entries(AREAS).map(([name, labels]) => ({
      name,
      topics: Object.keys(labels).flatMap((key) => picture.topics.filter((t) => t.name === key)),
    })).filter(({ topics }) => topics.length);
    const node = wanted.topic
      ? h("div.stack", back, areas.map(area))
      : h("div.pair", halves(areas).map((half) => h("div.stack", half.map(area))));
    showFreshness(node);
    return node;
  }

  const area = ({ name, topics }) => h("section.card.area", h("h2", name), topics.map(topic));

  function topic({ name, total, rows }) {
    const all = () => select({ topic: name }).then(() => scrollTo(0, 0));
    return h("div.topic",
      h("h3", TOPICS[name]),
      h("div",
        h("ul", rows.map((each) => row(each, opened))),
        wanted.topic
          ? pager(wanted.offset, total, (offset) => select({ offset }))
          : total > rows.length && button(`Show all ${number(total)}`, all, "small", {
            "aria-label": `Show all ${number(total)} on ${TOPICS[name]}`,
          })));
  }

  const list = region(() => post("/page/facts", wanted), draw);
  const lead = "Each line is something that was said. Open one to see where, and why it stands.";
  return {
    node: [heading("What your assistant believes", lead), tools, tally, list],
    refresh: list.reload,
  };
}

/** Two columns of about one length. The browser's own would move cards as a fact is opened. */
function halves(areas) {
  const sizes = areas.map(({ topics }) => 1 + topics.flatMap((topic) => topic.rows).length);
  let left = sizes.reduce((sum, size) => sum + size) / 2;
  const cut = sizes.findIndex((size) => (left -= size) <= 0) + 1;
  return [areas.slice(0, cut), areas.slice(cut)].filter((half) => half.length);
}

const welcome = () =>
  empty("add", "Nothing is remembered yet",
    "Write a line about yourself, or bring your history from ChatGPT, Claude or Gemini.",
    link("Add something", "#/add"));

function row({ fact, outdated_by }, opened) {
  const [status, tone] = STATUSES[fact.status];
  const panel = h("div.panel");
  const show = () => {
    more.setAttribute("aria-expanded", opened.has(fact.id));
    swap(panel, opened.has(fact.id) && actions(fact));
  };
  const toggle = () => {
    if (!opened.delete(fact.id)) opened.add(fact.id);
    show();
  };
  const named = (label) =>
    ({ "aria-label": `${label}: ${fact.text}`, title: label, "data-key": `${label} ${fact.id}` });
  const more = button(icon("more"), toggle, "quiet", named("Change"));
  const believed = ["current", "doubted"].includes(fact.status);
  show();
  return h(`li.fact.${tone}`,
    h("div.fact-words", opener(fact),
      h("p.meta",
        fact.status === "current"
          ? h("span.freshness", { "data-fact": fact.id })
          : h("strong", status),
        fact.locked && h("span", icon("lock"), "Locked"),
        fact.speaker && h("span", `said by ${fact.speaker}`),
        fact.basis === "reported" && h("span", hearsay(fact).toLowerCase()),
        h("span", when(fact)))),
    outdated_by && h("p.later", "Said later: ", h("q", outdated_by)),
    h("div.quick",
      believed && mayChange(fact) &&
        button(icon("check"), () => confirm(fact), "quiet", named("Still true")),
      more),
    panel);
}

function when(fact) {
  if (fact.valid_to) return `until ${date(fact.valid_to)}`;
  return `${fact.confirmed_at === fact.said_at ? "said" : "confirmed"} ${ago(fact.confirmed_at)}`;
}

/** The forecast weighs every fact against the rest, so the words are shown without waiting. */
async function showFreshness(node) {
  const slots = new Map([...node.querySelectorAll(".freshness")].map((s) => [s.dataset.fact, s]));
  if (!slots.size) return;
  const forecasts = await post("/page/forecast", [...slots.keys()]).catch((error) => {
    toast(messageOf(error), null, "bad");
    return [];
  });
  for (const { fact, stale } of forecasts) {
    const slot = slots.get(fact.id);
    const circle = (more) => svg("circle", { cx: 8, cy: 8, r: 6, pathLength: 1, ...more });
    slot.classList.add(stale < AGEING ? "good" : "info");
    slot.append(
      svg("svg", { class: "ring", viewBox: "0 0 16 16", "aria-hidden": true },
        circle({ opacity: 0.22 }), circle({ "stroke-dasharray": `${1 - stale} 1` })),
      `${chance(1 - stale)} fresh`);
    slot.title = "The estimated chance that this is still true";
  }
}
