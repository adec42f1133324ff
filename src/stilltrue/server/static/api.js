// Every request to the server, and what it last said of itself.

import { scope, token } from "./signin.js";

/** `status` is /api/status, and `reach` is what the token may use. */
export const session = { status: null, reach: null };

/** "changed": the memory did. "status": `session.status` did. "refused": the token is no good. */
export const events = new EventTarget();
export const emit = (name) => events.dispatchEvent(new Event(name));

function headers() {
  const named = Object.entries(JSON.parse(scope ?? "{}"))
    .map(([name, value]) => [`X-Stilltrue-${name}`, encodeURIComponent(value)]);
  return { Authorization: `Bearer ${token}`, ...Object.fromEntries(named) };
}

export class Problem extends Error {
  constructor(message, code) {
    super(message);
    this.code = code;
  }
}

const UNREACHABLE = "The server does not answer. Is “stilltrue serve” still running?";

export function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The sentence in an error's body. Each chat server has a shape of its own. */
export function reasonIn(body) {
  if (typeof body === "string") return body.trim().slice(0, 500) || undefined;
  const inner = Array.isArray(body) ? body[0] : body?.error ?? body?.message ?? body?.detail;
  return inner ? reasonIn(inner) : undefined;
}

function refusal(code, text, path) {
  // A 401 from /v1 is the chat model's, about its own key.
  if (code === 401 && !path.startsWith("/v1")) emit("refused");
  const reason = reasonIn(parsed(text) ?? (text.trimStart().startsWith("<") ? "" : text));
  return new Problem(reason ?? `The server failed with status ${code}.`, code);
}

function unreachable(error) {
  throw error.name === "AbortError" ? error : new Problem(UNREACHABLE, 0);
}

export async function request(path, body, options = {}) {
  const sent = body === undefined ? {} : { method: "POST", body: JSON.stringify(body) };
  const all = { ...headers(), "Content-Type": "application/json", ...options.headers };
  const reply = await fetch(path, { ...sent, ...options, headers: all }).catch(unreachable);
  if (!reply.ok) throw refusal(reply.status, await reply.text().catch(() => ""), path);
  return reply;
}

async function data(reply) {
  const found = reply.status === 204 ? null : parsed(await reply.text().catch(unreachable));
  if (found === undefined) throw new Problem("The server’s answer cannot be read.", 502);
  return found;
}

export const get = async (path) => data(await request(path));
export const post = async (path, body = {}) => data(await request(path, body));

/** A token is tried before it replaces the one that every tab is using. */
export async function accepts(given) {
  const options = { headers: { Authorization: `Bearer ${given}` } };
  return (await fetch("/api/status", options).catch(unreachable)).status !== 401;
}

/** `fetch` cannot say how much of a file has gone. */
export async function upload(path, file, onProgress) {
  const call = new XMLHttpRequest();
  call.open("POST", path);
  for (const [name, value] of Object.entries(headers())) call.setRequestHeader(name, value);
  call.upload.onprogress = (event) => onProgress(event.loaded / (event.total || 1));
  await new Promise((resolve) => {
    call.onloadend = resolve;
    call.send(file);
  });
  if (call.status === 200) return JSON.parse(call.response);
  if (call.status) throw refusal(call.status, call.response, path);
  // A browser fails alike on a file that it cannot read, and on a server that is gone.
  await refreshStatus();
  throw new Problem("It could not be sent. If it is a folder, zip it first.", 0);
}

/** How many messages are still to be read. */
export function unread() {
  const backlog = session.status.backlog;
  return backlog ? Math.max(backlog.unconsolidated, backlog.unindexed) : 0;
}

export async function refreshStatus() {
  const wasReading = session.status && unread() > 0;
  session.status = await get("/api/status");
  emit("status");
  if (wasReading && !unread()) emit("changed");
}

/** A one-space token may read what is in no space, but not change it. */
export const mayChange = (thing) => !session.reach.confined || thing.space !== null;
