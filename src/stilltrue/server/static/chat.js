// A chat with the upstream model, through the same proxy that other clients use.

import { Problem, events, get, post, refreshStatus, request, session } from "./api.js";
import { h, swap } from "./dom.js";
import { button, checkbox, field, guarded, messageOf, notice, submit } from "./parts.js";
import { readReply } from "./reply.js";

// One chat for as long as the page is open, so that a reply goes on arriving in another view.
let current = null;
let stopper = null;

export const chat = () => (current ??= newChat());

events.addEventListener("erased", () => {
  stopper?.abort();
  current = null;
});

function turn(tone, name) {
  const [who, words] = [h("span.who", name), h("p")];
  return { who, words, node: h(`div.turn.${tone}`, who, words) };
}

function advice(error) {
  const hint = "Check the model’s name, and the address given to --upstream, which usually ends " +
    "in /v1.";
  return notice("bad", h("span", messageOf(error)), error.code === 404 && [" ", hint]);
}

function newChat() {
  const [history, conversation] = [[], `page:${new Date().toISOString()}`];
  let [remember, listed] = [false, []];
  const log = h("div.conversation", { role: "log", "aria-label": "Chat" });
  const text = h("input", {
    type: "text", required: true, placeholder: "Your message", "aria-label": "Your message",
  });
  const known = h("datalist", { id: "models" });
  const model = h("input", { list: "models", required: true, value: session.status.chat_model });
  const trouble = h("div.stack.tight", { role: "alert" });
  const stop = button("Stop", () => stopper.abort(), "plain", { hidden: true });
  const warn = (message) => trouble.append(notice("doubt", message));

  get("/v1/models").then((found) => {
    listed = [found?.data ?? []].flat().map((each) => each?.id).filter(Boolean);
    swap(known, listed.map((value) => h("option", { value })));
    model.value ||= listed[0] ?? "";
  }, (error) => swap(trouble, advice(error)));

  /** The proxy would store a message even if no answer came, and this chat takes that one back. */
  async function answer(question, { who, words }) {
    const body = { model: model.value, messages: [...history, question], stream: true };
    const options = { headers: { "X-Stilltrue-Memory": "read" }, signal: stopper.signal };
    const reply = await request("/v1/chat/completions", body, options);
    const failure = reply.headers.get("X-Stilltrue-Failure");
    if (failure) warn(`The model answered without memory: ${failure}`);
    // A server with one model answers to any name.
    if (listed.length && !listed.includes(body.model)) {
      warn(`The server does not list “${body.model}”. It offers ${listed.slice(0, 5).join(", ")}.`);
    }
    await readReply(reply, (soFar, name) => {
      words.textContent = soFar;
      who.textContent = name || "Model";
    });
  }

  async function store(messages) {
    await post("/api/messages", { messages, conversation });
    await refreshStatus();
    if (session.status.paused) throw new Problem("Memory is paused.", 409);
  }

  const onsubmit = guarded(async () => {
    const [question, keep] = [{ role: "user", content: text.value }, remember];
    const [mine, theirs] = [turn("theirs", "You"), turn("reply", "Model")];
    mine.words.textContent = question.content;
    log.ariaBusy = true; // so that the reply is read out once, whole
    log.append(mine.node, theirs.node);
    swap(trouble);
    [stopper, text.value, stop.hidden] = [new AbortController(), "", false];
    const finished = await answer(question, theirs).then(() => true, (error) => {
      if (error.name !== "AbortError") trouble.append(advice(error));
    });
    const reply = { role: "assistant", content: theirs.words.textContent };
    if (reply.content.trim()) {
      history.push(question, reply);
      if (!finished) theirs.words.append(" ", h("em.muted", "(unfinished)"));
      if (keep && current === form) {
        await store(finished ? [question, reply] : [question])
          .catch((error) => warn(`This was not remembered. ${messageOf(error)}`));
      }
    } else {
      text.value = `${question.content} ${text.value}`.trim();
      mine.node.remove();
      theirs.node.remove();
    }
    if (document.activeElement === stop) text.focus();
    [log.ariaBusy, stop.hidden] = [false, true];
  });

  const form = h("form.card.stack", { onsubmit },
    h("h2", "Chat with this memory"), log, trouble,
    h("div.line", text, submit("Send"), stop),
    h("div.spread", field("Model", model), known,
      checkbox("Remember what I say here", remember, (on) => (remember = on))));
  return form;
}
