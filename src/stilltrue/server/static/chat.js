// A chat with the upstream model, through the same proxy that other clients use.

import { Problem, get, refreshStatus, request, session } from "./api.js";
import { h, swap } from "./dom.js";
import { button, checkbox, field, guarded, messageOf, notice, submit } from "./parts.js";

const messages = [];
let remember = false;

export const forgetChat = () => messages.splice(0);

async function* pieces(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ;) {
    const { value, done } = await reader.read().catch((error) => {
      throw error.name === "AbortError" ? error : new Problem("The reply broke off.", 0);
    });
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((each) => /^data: ?\{/.test(each))) {
      const { error, choices } = JSON.parse(line.slice("data:".length));
      if (error) throw new Problem(error.message ?? String(error), 502);
      yield choices?.[0]?.delta?.content ?? "";
    }
  }
}

const turn = ({ role, content }) =>
  h(`div.turn.${role === "user" ? "theirs" : "reply"}`,
    h("span.who", role === "user" ? "You" : "Model"), h("p", content));

export function chat() {
  const log = h("div.conversation", { role: "log", "aria-label": "Chat" }, messages.map(turn));
  const text = h("input", {
    type: "text", required: true, placeholder: "Your message", "aria-label": "Your message",
  });
  const known = h("datalist", { id: "models" });
  const model = h("input", { list: "models", required: true, value: session.status.chat_model });
  const trouble = h("div", { role: "alert" });
  let stopper;
  const stop = button("Stop", () => stopper.abort(), "plain", { hidden: true });

  get("/v1/models").then(({ data }) => {
    swap(known, (data ?? []).map(({ id }) => h("option", { value: id })));
    model.value ||= data?.[0]?.id ?? "";
  }, (error) => swap(trouble, notice("bad", messageOf(error))));

  async function stream(history, answer, into) {
    const body = { model: model.value, messages: history, stream: true };
    const headers = { "X-Stilltrue-Memory": remember ? "on" : "read" };
    const reply = await request("/v1/chat/completions", body, { headers, signal: stopper.signal });
    const failure = reply.headers.get("X-Stilltrue-Failure");
    swap(trouble, failure && notice("doubt", `The model answered without memory: ${failure}`));
    for await (const piece of pieces(reply)) into.textContent = answer.content += piece;
  }

  const onsubmit = guarded(async () => {
    const pair = [{ role: "user", content: text.value }, { role: "assistant", content: "" }];
    log.ariaBusy = true; // so that the reply is read out once, whole
    log.append(...pair.map(turn));
    [stopper, text.value, stop.hidden] = [new AbortController(), "", false];
    try {
      await stream([...messages, pair[0]], pair[1], log.lastChild.lastChild);
    } catch (error) {
      if (error.name !== "AbortError") swap(trouble, notice("bad", messageOf(error)));
    }
    if (pair[1].content) messages.push(...pair);
    else {
      text.value ||= pair[0].content;
      swap(log, messages.map(turn));
    }
    if (document.activeElement === stop) text.focus();
    [log.ariaBusy, stop.hidden] = [false, true];
    await refreshStatus();
  });

  return h("form.card.stack", { onsubmit },
    h("h2", "Chat with this memory"), log, trouble,
    h("div.line", text, submit("Send"), stop),
    h("div.spread", field("Model", model), known,
      checkbox("Remember what I say here", remember, (on) => (remember = on))));
}
