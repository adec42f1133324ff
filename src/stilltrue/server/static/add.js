// Add: write, import, export, and decide what is kept.

import { emit, events, post, refreshStatus, request, session, unread, upload } from "./api.js";
import { h, icon, swap } from "./dom.js";
import { entry } from "./entry.js";
import {
  button, checkbox, field, guarded, heading, messageOf, notice, submit, toast,
} from "./parts.js";
import { switcher } from "./settings.js";
import { TOPICS, count, percent } from "./words.js";

const MOST_SKIPPED = 20;

const card = (title, ...children) => h("section.card.stack", h("h2", title), children);

export function add() {
  const whole = !session.reach.confined;
  const [writing, progress, keeping] = [entry(), reading(), h("div.stack")];
  const inputs = h("fieldset.pair", writing.node, whole && importer());
  let drawn;
  const onStatus = () => {
    const { paused, excluded } = session.status;
    inputs.disabled = paused;
    progress.update();
    writing.update();
    if (drawn !== `${paused} ${excluded}`) swap(keeping, controls());
    drawn = `${paused} ${excluded}`;
  };
  onStatus();
  writing.refresh();
  const lead = "Write a line, or bring a whole history. You decide what is kept.";
  return {
    node: [
      heading("Add to the memory", lead), progress.node, inputs,
      h("div.pair", whole && card("What is kept", keeping), card("Whose memory", switcher())),
    ],
    refresh: writing.refresh,
    onStatus,
  };
}

// An import goes on in another view, and its outcome is here when the owner comes back.
const imports = h("ul.imports", { "aria-live": "polite" });
events.addEventListener("erased", () => swap(imports));

function importer() {
  let own = false;
  const me = h("input", { type: "text", maxLength: 200, autocomplete: "off" });
  const take = async (files) => {
    for (const file of files) await importFile(file, own, me.value.trim());
  };
  const onchange = () => {
    take([...chooser.files]);
    chooser.value = "";
  };
  const chooser = h("input.hidden", { type: "file", multiple: true, onchange });
  const hover = (over) => (event) => {
    event.preventDefault();
    zone.classList.toggle("over", over);
    if (event.type === "drop" && !session.status.paused) take([...event.dataTransfer.files]);
  };
  const zone = h("label.drop",
    { ondragover: hover(true), ondragleave: hover(false), ondrop: hover(false) },
    chooser, icon("upload"), h("strong", "Drop files here, or choose them"),
    h("span.muted", "An export from ChatGPT, Claude, Gemini, Open WebUI, WhatsApp, Telegram, ",
      "SillyTavern, Mem0 or stilltrue. Or text, Markdown, PDF or Word."));
  return card("Import a history or a document", zone,
    checkbox("I wrote these documents about myself, like a diary", own, (on) => (own = on)),
    field("Your name in a WhatsApp or Telegram chat", me),
    imports);
}

async function importFile(file, own_writing, me) {
  const meter = h("progress", { value: 0, "aria-label": "Sending" });
  const state = h("div", meter);
  imports.prepend(h("li", h("strong", file.name), state));
  state.scrollIntoView({ block: "nearest" });
  const onProgress = (share) =>
    (share < 1 ? (meter.value = share) : meter.removeAttribute("value"));
  const query = new URLSearchParams({ name: file.name.slice(-200), own_writing });
  if (me) query.set("me", me);
  try {
    const { added, messages, conversations, skipped } =
      await upload(`/api/import?${query}`, file, onProgress);
    swap(state,
      h("p.muted", `${count(messages, "message")} in ${count(conversations, "conversation")}, `,
        added ? `${added.toLocaleString()} of them new.` : "none of them new."),
      skipped.length > 0 && h("details", h("summary", `${skipped.length} left out`),
        h("ul.losses", skipped.slice(0, MOST_SKIPPED).map((why) => h("li", why)))));
  } catch (error) {
    swap(state, notice("bad", messageOf(error)));
    if (!state.isConnected) toast(`${file.name} was not imported. ${error.message}`, null, "bad");
  }
  emit("stored"); // even a failed import may have stored its first part
}

function reading() {
  let most = 0;
  const [words, meter] = [h("span"), h("progress", { "aria-label": "Reading" })];
  const readNow = async () => {
    await post("/api/consolidate");
    await refreshStatus();
  };
  const node = notice("info", words, meter, button("Read now", readNow, "small"));
  node.classList.add("reading");
  const update = () => {
    const [left, failed] = [unread(), session.status.backlog?.failed ?? []];
    if (most && !left) toast("Everything has been read.");
    most = left && Math.max(most, left);
    node.hidden = !left && !failed.length;
    meter.value = most && 1 - left / most;
    words.textContent = failed.length
      ? `${count(failed.length, "message")} could not be read: ${failed[0].error}`
      : `Reading: ${percent(meter.value)} done, ${count(left, "message")} to go.`;
  };
  return { node, update };
}

async function download() {
  const href = URL.createObjectURL(await (await request("/api/export")).blob());
  h("a", { href, download: "stilltrue-export.zip" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function controls() {
  const { paused, excluded } = session.status;
  const set = async (verb, body) => {
    await post(`/api/${verb}`, body);
    await refreshStatus();
    emit("changed");
  };
  const setting = (title, text, control) =>
    h("div.setting", h("div", h("h3", title), h("p.muted", text)), control);
  const topic = h("select", { "aria-label": "Topic to leave out", required: true },
    h("option", { value: "" }, "Choose a topic"),
    Object.entries(TOPICS).map(([value, label]) =>
      !excluded.includes(value) && h("option", { value }, label)));
  const onsubmit = guarded(() => set("exclude", { topic: topic.value }));
  return [
    setting("Pause", "While paused, nothing new is stored. What is known is still used.",
      button(paused ? "Resume" : "Pause", () => set(paused ? "resume" : "pause"), "plain", {
        "data-key": "pause",
      })),
    setting("Export", "All of it, as a zip of plain text. Importing that restores it.",
      button("Export", download)),
    setting("Leave a topic out",
      "All that you say on it is hidden, and gives no facts, until you allow it again."),
    h("form.line", { onsubmit }, topic, submit("Leave out", "plain")),
    excluded.length > 0 && h("div.buttons", excluded.map((name) =>
      button(`Allow ${TOPICS[name]} again`, () => set("include", { topic: name }), "small"))),
  ];
}
