// The pieces that views share.

import { Problem, events } from "./api.js";
import { h, icon, swap } from "./dom.js";
import { STATUSES, count, number } from "./words.js";

export const PAGE = 50;

export const heading = (title, lead) => h("header.heading", h("h1", title), h("p", lead));
export const pill = (text, tone) => h(`span.pill.${tone}`, text);
export const statusPill = (status) => pill(...STATUSES[status]);
export const link = (text, href) => h("a.button", { href }, text, icon("arrow"));
export const field = (label, control) => h("label.field", h("span", label), control);
export const bar = (share, tone) =>
  h(`span.bar.${tone}`, { "--share": share, "aria-hidden": true });

export function checkbox(label, checked, onChange) {
  const onchange = (event) => onChange(event.target.checked);
  return h("label.check", h("input", { type: "checkbox", checked, onchange }), label);
}

/** `places` holds the name and the label of each tab of a view. */
export const tabs = (label, view, places, current) =>
  h("nav.tabs", { "aria-label": label }, places.map(([name, text]) =>
    h("a", {
      href: `#/${view}/${name}`, "data-key": name, "aria-current": name === current ? "page" : null,
    }, text)));

export const empty = (symbol, title, text, ...more) =>
  h("div.empty", icon(symbol), h("h2", title), h("p", text), more);

export const notice = (tone, ...children) => h(`div.notice.${tone}`, children);

/** Only the server's refusals are for the reader. Anything else is a fault, and is thrown on. */
export function messageOf(error) {
  if (error instanceof Problem) return error.message;
  throw error;
}

const topmostToasts = () =>
  [...document.querySelectorAll("dialog[open] > .toasts")].at(-1) ??
  document.querySelector("body > .toasts");

/** A message in the topmost layer, where it can be seen, heard and reached. */
export function toast(message, action, tone = "plain") {
  const note = h(`div.toast.${tone}`, h("span", message), action);
  for (const older of document.querySelectorAll(".toast")) older.remove();
  topmostToasts()?.append(note);
  const fade = () => (note.matches(":hover, :focus-within") ? linger() : note.remove());
  const linger = () => setTimeout(fade, 9000);
  linger();
}

/** A handler that ignores repeats while it runs, and shows what went wrong. */
export function guarded(action) {
  let running = false;
  return async (event) => {
    event?.preventDefault();
    // By the second click of a double click, another fact may be under the pointer.
    if (running || event?.detail > 1) return;
    running = true;
    const control = event?.submitter ?? event?.currentTarget;
    control?.classList?.add("working");
    try {
      await action(event);
    } catch (error) {
      toast(messageOf(error), null, "bad");
    } finally {
      running = false;
      control?.classList?.remove("working");
    }
  };
}

export const button = (label, action, kind = "plain", attributes = {}) =>
  h(`button.button.${kind}`, { type: "button", onclick: guarded(action), ...attributes }, label);

export const submit = (label, kind = "primary") => h(`button.button.${kind}`, label);

/** A part of the page that loads, and can load again. Only the latest answer is drawn. */
export function region(load, draw) {
  const node = h("div.region", h("div.skeleton", h("span.hidden", "Loading"), h("i"), h("i")));
  let latest = 0;
  node.reload = async () => {
    const mine = ++latest;
    node.setAttribute("aria-busy", true);
    try {
      const data = await load();
      if (mine === latest) swap(node, draw(data));
    } catch (error) {
      const again = button("Try again", node.reload);
      const failure = empty("warning", "This could not be loaded", messageOf(error), again);
      if (mine === latest) swap(node, h("div", { role: "alert" }, failure));
    } finally {
      if (mine === latest) node.removeAttribute("aria-busy");
    }
  };
  node.reload();
  return node;
}

let dialogs = 0;

/** The browser keeps focus inside a modal dialog, and gives it back when that closes. */
export function dialog(title, body, kind = "modal") {
  const id = `dialog-${++dialogs}`;
  const close = button(icon("close"), () => node.close(), "quiet", { "aria-label": "Close" });
  const node = h(`dialog.${kind}`, { "aria-labelledby": id, closedby: "any" },
    h("div.dialog-head", h("h2", { id }, title), close),
    h("div.dialog-body", body),
    h("div.toasts", { role: "status" }));
  const key = document.activeElement?.dataset.key;
  node.addEventListener("close", () => {
    const note = node.querySelector(".toast");
    node.remove();
    if (note) topmostToasts()?.append(note); // its undo outlasts the dialog
    if (document.activeElement !== document.body) return;
    // What opened it has been drawn again, or is gone.
    const twin = key && document.querySelector(`[data-key="${CSS.escape(key)}"]`);
    (twin || document.querySelector("main"))?.focus({ preventScroll: true });
  });
  document.body.append(node);
  node.showModal();
  return node;
}

/** A dialog at the side, whose `body` is a region that follows each change to the memory. */
export function drawer(title, body) {
  document.querySelector("dialog.drawer")?.close();
  const node = dialog(title, body, "drawer");
  const refresh = () => node.open && body.reload();
  events.addEventListener("changed", refresh);
  node.addEventListener("close", () => events.removeEventListener("changed", refresh));
}

export function pager(offset, total, go, [back, on] = ["Newer", "Older"]) {
  if (total <= PAGE && !offset) return null;
  const step = (label, to, disabled) =>
    button(label, null, "plain", { disabled, "data-key": label, onclick: () => go(to) });
  const last = Math.min(offset + PAGE, total);
  return h("div.pager",
    step(back, Math.max(offset - PAGE, 0), !offset),
    h("span", `${number(offset + 1)} to ${number(last)} of ${count(total, "item")}`),
    step(on, offset + PAGE, last >= total));
}
