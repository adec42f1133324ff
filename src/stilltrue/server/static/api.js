// The token, whose memory is shown, and every request to the server.

/** `status` is /api/status, and `reach` is what the token may use. */
export const session = { status: null, reach: null };

/** "changed": the memory did. "status": `session.status` did. "refused": the token is no good. */
export const events = new EventTarget();
export const emit = (name) => events.dispatchEvent(new Event(name));

export const token = () => sessionStorage.getItem("token") ?? localStorage.getItem("token");
export const isRemembered = () => localStorage.getItem("token") === token();

export function rememberToken(remember) {
  sessionStorage.setItem("token", token());
  if (remember) localStorage.setItem("token", token());
  else localStorage.removeItem("token");
}

export function signIn(given) {
  sessionStorage.clear();
  sessionStorage.setItem("token", given.replace(/[^ -~]/g, "").trim());
}

export function signOut() {
  if (isRemembered()) localStorage.removeItem("token");
  sessionStorage.clear();
}

/** It reloads, so that nothing of one person's memory stays on the page of another. */
export async function switchTo(scope) {
  await get(`/api/status?${new URLSearchParams(scope)}`); // so that a bad name is not kept
  sessionStorage.setItem("scope", JSON.stringify(scope));
  location.reload();
}

function headers() {
  const scope = Object.entries(JSON.parse(sessionStorage.getItem("scope") ?? "{}"));
  const named = scope.map(([name, value]) => [`X-Stilltrue-${name}`, encodeURIComponent(value)]);
  return { Authorization: `Bearer ${token()}`, ...Object.fromEntries(named) };
}

export class Problem extends Error {
  constructor(message, code) {
    super(message);
    this.code = code;
  }
}

const UNREACHABLE = "The server does not answer. Is “stilltrue serve” still running?";

function refusal(code, body, path) {
  // A 401 from /v1 is the chat model's, about its own key.
  if (code === 401 && !path.startsWith("/v1")) emit("refused");
  return new Problem(body?.error?.message ?? `The server failed with status ${code}.`, code);
}

export async function request(path, body, options = {}) {
  const sent = body === undefined ? {} : { method: "POST", body: JSON.stringify(body) };
  const all = { ...headers(), "Content-Type": "application/json", ...options.headers };
  const reply = await fetch(path, { ...sent, ...options, headers: all }).catch((error) => {
    throw error.name === "AbortError" ? error : new Problem(UNREACHABLE, 0);
  });
  if (!reply.ok) throw refusal(reply.status, await reply.json().catch(() => null), path);
  return reply;
}

export const get = async (path) => (await request(path)).json();

export async function post(path, body = {}) {
  const reply = await request(path, body);
  return reply.status === 204 ? null : reply.json();
}

/** `fetch` cannot say how much of a file has gone. */
export function upload(path, file, onProgress) {
  return new Promise((resolve, reject) => {
    const call = new XMLHttpRequest();
    call.open("POST", path);
    call.responseType = "json";
    for (const [name, value] of Object.entries(headers())) call.setRequestHeader(name, value);
    call.upload.onprogress = (event) => onProgress(event.loaded / (event.total || 1));
    call.onerror = () => reject(new Problem("It could not be sent. Zip a folder first.", 0));
    call.onload = () =>
      call.status === 200
        ? resolve(call.response)
        : reject(refusal(call.status, call.response, path));
    call.send(file);
  });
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
