// Ask: the exact context that a model would get for a question.

import { post, session } from "./api.js";
import { chat } from "./chat.js";
import { h, swap } from "./dom.js";
import { bar, button, heading, region, submit, toast } from "./parts.js";
import { openWhy } from "./why.js";
import { count, number } from "./words.js";

const EXAMPLES = [
  "What should I do near home this weekend?",
  "Plan my exercise for next week",
  "What should I cook tonight?",
];
const TONES = {
  warnings: "doubt", doubted: "doubt", ended: "past", recap: "past", excerpts: "past", others: "past",
  inferred: "guess", essential: "info", instructions: "info", "check-in": "info", pending: "info",
};

// Kept between visits, so that the effect of a decision can be seen.
const asked = { query: "", budget: 1000 };

export function ask() {
  const query = h("input.said", {
    type: "text", required: true, value: asked.query, "aria-label": "Your question",
    placeholder: "Ask as you would ask your assistant", autocomplete: "off",
  });
  const size = h("span", { "aria-hidden": true });
  const budget = h("input", {
    type: "range", min: 100, max: 4000, step: 50, value: asked.budget,
    oninput: () => showBudget(), onchange: () => run(asked.query),
  });
  const showBudget = () => swap(size, count(budget.valueAsNumber, "token"));
  const run = (text) => {
    Object.assign(asked, { query: text, budget: budget.valueAsNumber });
    query.value = text || query.value;
    return result.reload();
  };
  const onsubmit = (event) => {
    event.preventDefault();
    run(query.value);
  };
  const summary = h("p.hidden", { role: "status" });
  const result = region(
    () => (asked.query ? post("/api/context", { ...asked, preview: true }) : null),
    (context) => {
      if (!context) return examples(run);
      const warnings = count(context.warnings.length, "warning");
      summary.textContent = `The context has ${count(context.tokens, "token")} and ${warnings}.`;
      return answer(context);
    });
  showBudget();
  const lead = "Type a question, and read exactly what a model is told before it answers.";
  return {
    node: [
      heading("What a model would be told", lead),
      h("form.card.asking", { onsubmit },
        h("div.line", query, submit("Show context")),
        h("div.budget", h("label", "Room for memory", budget), size)),
      summary, result,
      session.status.upstream ? chat() : h("p.muted",
        "To chat here too, start the server with ", h("code", "--upstream URL"), "."),
    ],
    refresh: result.reload,
  };
}

const examples = (run) =>
  h("div.buttons", h("span.muted", "Try"), EXAMPLES.map((text) => button(text, () => run(text))));

function answer({ text, sections, tokens, warnings, warned, sources }) {
  const copy = async () => {
    await navigator.clipboard.writeText(text);
    toast("Copied.");
  };
  const figure = (value, label, ...more) =>
    h("div.figure", h("strong", number(value)), h("span.muted", label), more);
  return h("div.answer",
    h("section.card.stack",
      h("div.spread", h("h2", "The context, word for word"),
        navigator.clipboard && button("Copy", copy, "small")),
      text ? h("div.context", blocks(text, sections))
        : h("p.muted", "No line fits. Give it more room.")),
    h("section.card.stack", { "aria-label": "Size and warnings" },
      figure(tokens, `of ${count(asked.budget, "token")} used`, bar(tokens / asked.budget, "good")),
      figure(sources.length, sources.length === 1 ? "message drawn on" : "messages drawn on"),
      figure(warnings.length, warnings.length === 1 ? "warning" : "warnings"),
      warned.map((id, index) => h("p.notice.doubt",
        "The question leans on something that may have changed.",
        button("Review it", () => openWhy(id), "small", {
          "aria-label": `Review it: ${warnings[index]}`, "data-key": id,
        })))));
}

/** The pieces join up to the very same text. */
function blocks(text, sections) {
  return text.split(/(?<=\n\n)/).map((block, place) => {
    const [title, ...lines] = block.split(/(?<=\n)/);
    const tone = TONES[sections[place]] ?? "good";
    return h(`div.block.${tone}`, h("strong", title), lines.map((line) => h("div", line)));
  });
}
