// Timeline: how long each fact held, what ended it, and what was true on any day.

import { post } from "./api.js";
import { debounced, h, swap } from "./dom.js";
import { button, empty, heading, link, pager, region } from "./parts.js";
import { opener } from "./why.js";
import { DAY, STATUSES, TOPICS, count, date, month, number } from "./words.js";

const MOST_TICKS = 6;
const LEGEND = [["good", "Believed"], ["doubt", "In doubt"], ["past", "No longer true"]];

export function timeline() {
  const wanted = { shelf: "history", topic: null, offset: 0 };
  let [daysAgo, start, end] = [0, 0, 0];
  const chosen = () => Date.now() - daysAgo * DAY;
  const place = (time) => Math.min(Math.max((new Date(time) - start) / (end - start), 0), 1);
  const select = (change) => {
    Object.assign(wanted, { offset: 0 }, change);
    return lanes.reload();
  };
  const settle = debounced(() => select({}));
  const slider = h("input", {
    type: "range", min: -1, max: 0, value: 0, "aria-label": "Show what was true on",
    oninput: () => {
      daysAgo = -slider.valueAsNumber;
      follow();
      settle();
    },
  });
  const [day, tally, axis] = [h("strong.day"), h("span.muted", { role: "status" }), h("div.axis")];
  const ruler = h("div.ruler", { hidden: true }, h("div.then", day, tally), h("div", axis, slider));

  function follow() {
    const at = chosen();
    day.textContent = daysAgo ? date(at) : "Today";
    slider.setAttribute("aria-valuetext", date(at));
    chart.style.setProperty("--at", place(at));
    for (const { classList, dataset } of chart.querySelectorAll(".spell")) {
      classList.toggle("off", at < Number(dataset.from) || at >= Number(dataset.to));
    }
  }

  function draw({ since, true_then, topics }) {
    ruler.hidden = !since;
    const back = wanted.topic && h("p", button("All topics", () => select({ topic: null })));
    if (!since) {
      const text = "As things change in your life, each shows here as a bar.";
      return [back, empty("timeline", "No history yet", text, link("Add something", "#/add"))];
    }
    end = Date.now();
    const days = Math.max(Math.ceil((end - new Date(since)) / DAY) + 1, 7, daysAgo);
    start = end - days * DAY;
    slider.min = -days;
    tally.textContent = `${count(true_then, "fact")} true ${daysAgo ? "then" : "now"}`;
    swap(axis, ticks(start, end).map(([at, label]) => h("span", { "--from": place(at) }, label)));
    queueMicrotask(follow);
    const order = Object.keys(TOPICS);
    // The topics with a story to tell come first.
    const rank = (topic) => order.indexOf(topic.name) - (topic.total > 1 ? order.length : 0);
    return [back, topics.toSorted((a, b) => rank(a) - rank(b)).map(lane)];
  }

  function lane({ name, total, rows }) {
    const began = (row) => new Date(row.fact.valid_from);
    return h("section.lane", h("h2", TOPICS[name]),
      h("ul", rows.toSorted((a, b) => began(a) - began(b)).map(spell)),
      wanted.topic
        ? pager(wanted.offset, total, (offset) => select({ offset }))
        : total > rows.length &&
          button(`Show all ${number(total)}`, () => select({ topic: name }), "small"));
  }

  function spell({ fact, outdated_by }) {
    const [status, tone] = STATUSES[fact.status];
    const [from, to] = [fact.valid_from, fact.valid_to];
    const instant = fact.kind === "event";
    const dates = instant ? month(from) : `${month(from)} to ${to ? month(to) : "now"}`;
    const cause = outdated_by
      ? [to ? "ended by " : "in doubt since ", h("q", outdated_by)]
      : fact.status !== "current" && status.toLowerCase();
    const times = { "data-from": +new Date(from), "data-to": to ? +new Date(to) : Infinity };
    return h(`li.spell.${tone}`, times,
      h("div", opener(fact), h("p.note", dates, cause && [" · ", cause])),
      h("div.track", { "aria-hidden": true },
        h(instant ? "i.instant" : to ? "i.ended" : "i.lasting", {
          "--from": place(from), "--to": instant ? place(from) : to ? place(to) : 1,
        })));
  }

  const load = () => post("/page/facts", { ...wanted, at: new Date(chosen()).toISOString() });
  const lanes = region(load, draw);
  const chart = h("div.card.chart", ruler, lanes);
  const legend = h("p.legend",
    LEGEND.map(([tone, label]) => h(`span.${tone}`, h("i"), label)),
    h("span.good", h("i.instant"), "Happened once"));
  const lead = "Drag the slider to see what was true on any day.";
  return { node: [heading("How things changed", lead), legend, chart], refresh: lanes.reload };
}

/** The starts of a few years, or of months or days where the history is short. */
function ticks(start, end) {
  const first = new Date(start);
  const [year, index, days] = [first.getFullYear(), first.getMonth(), (end - start) / DAY];
  const [unit, nth, label] =
    days > 900 ? [365, (n) => new Date(year + n, 0), (at) => String(at.getFullYear())]
    : days > 70 ? [30, (n) => new Date(year, index + n), month]
    : [1, (n) => new Date(year, index, first.getDate() + n), date];
  const step = Math.ceil(days / unit / (unit === 365 ? MOST_TICKS : MOST_TICKS - 2));
  const margin = (end - start) / 16;
  return Array.from({ length: MOST_TICKS + 1 }, (_, n) => nth(1 + n * step))
    .filter((at) => at > start + margin && at < end - margin)
    .map((at) => [at, label(at)]);
}
