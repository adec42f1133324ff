// Reading a chat model's reply, streamed or not. Anything short of a whole answer is a Problem.

import { Problem, parsed, reasonIn } from "./api.js";

const BROKE_OFF = "The reply broke off before its end.";
const UNREADABLE = "The model sent something that cannot be read.";
const NO_MODEL = "What answered is not a chat model. Check the address given to --upstream.";
const CUT_SHORT = new Map([
  ["length", "The reply was cut off at the model’s limit."],
  ["content_filter", "The reply was cut off by the model’s filter."],
]);

async function* lines(reply) {
  const reader = reply.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (reader) {
    const { value, done } = await reader.read().catch((error) => {
      throw error.name === "AbortError" ? error : new Problem(BROKE_OFF, 0);
    });
    if (done) break;
    const whole = (rest + value).split("\n");
    rest = whole.pop();
    yield* whole;
  }
  yield rest;
}

const wordsOf = (content) =>
  typeof content === "string" ? content : [content].flat().map((part) => part?.text).join("");

/** `show` gets the text so far, and the name under which the model answers. */
export async function readReply(reply, show) {
  let [text, others, streamed, end] = ["", "", false, null];
  const answer = () => text.split("</think>").at(-1).trimStart();
  const take = (event, fault) => {
    if (event?.error || !(event?.choices || (streamed && event))) {
      throw new Problem(reasonIn(event) ?? fault, 502);
    }
    const choice = event.choices?.[0];
    text += wordsOf((choice?.delta ?? choice?.message)?.content);
    end = choice?.finish_reason || end;
    show(answer(), event.model);
  };
  // Servers mislabel their replies, so the body decides which kind it is.
  for await (const line of lines(reply)) {
    const [, name, data] = line.trimEnd().match(/^(data|error): ?(.+)/s) ?? [];
    streamed ||= Boolean(name);
    if (!name) others += line;
    else if (data === "[DONE]") end ??= "stop";
    else take(name === "error" ? { error: parsed(data) ?? data } : parsed(data), UNREADABLE);
  }
  if (!streamed && others.trim()) take(parsed(others), NO_MODEL);
  if (CUT_SHORT.has(end)) throw new Problem(CUT_SHORT.get(end), 502);
  if (!answer()) throw new Problem("The model’s reply was empty.", 502);
  if (streamed && !end) throw new Problem(BROKE_OFF, 502);
}
