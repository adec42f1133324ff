// The frame around the views: signing in, navigation, keys and the server's status.

import { add } from "./add.js";
import { emit, events, get, refreshStatus, session, unread } from "./api.js";
import { ask } from "./ask.js";
import { h, icon, swap } from "./dom.js";
import { insight } from "./insight.js";
import { now } from "./now.js";
import { button, empty, messageOf, notice } from "./parts.js";
import { MOST_QUESTIONS, questions, review } from "./review.js";
import { said } from "./said.js";
import {
  account, applyTheme, brand, keysAreOn, shortcuts, signInPage, toggleTheme, tryToken,
} from "./settings.js";
import { signOut, token } from "./signin.js";
import { timeline } from "./timeline.js";
import { capital, count } from "./words.js";

const VIEWS = new Map(Object.entries({ now, review, timeline, ask, add, insight, said }));
const POLL_SECONDS = 1;
const IDLE_POLLS = 15; // with nothing to read, the status is asked for only this rarely
const BADGE_DELAY = 600; // counting questions must not hold up the view itself

const main = h("main", { tabindex: -1 });
const stage = h("div.view");
const banner = h("div.banner", { role: "status" });
const badge = h("span.badge");
const activity = h("a.activity", { href: "#/add", hidden: true });
let view = null;
let badgeTimer;

/** The token leaves the address before anything else happens. */
function takeToken() {
  const given = location.hash.match(/^#token=(.*)/)?.[1];
  if (given === undefined) return false;
  history.replaceState(null, "", "/");
  view = null;
  swap(document.body);
  tryToken(given).catch((error) => swap(document.body, signInPage(messageOf(error))));
  return true;
}

function frame() {
  const { user, space } = session.status;
  const place = (name) =>
    h("a", { href: `#/${name}`, "data-view": name },
      icon(name), h("span", capital(name)), name === "review" && badge);
  const tool = (symbol, label, action) =>
    button(icon(symbol), action, `quiet.${symbol}-tool`, { "aria-label": label, title: label });
  const whose = [icon("person"), h("span.hidden", "Switch from "),
    h("span.name", space ? `${user} · ${space}` : user)];
  main.append(banner, stage);
  return [
    h("header.rail",
      button("Skip to content", () => main.focus(), "skip"), brand(),
      h("nav", { "aria-label": "Views" }, [...VIEWS.keys()].map(place)), activity,
      h("div.rail-foot", button(whose, account, "quiet.account"),
        tool("theme", "Switch between light and dark", toggleTheme),
        tool("keys", "Keyboard shortcuts", shortcuts))),
    main, h("div.toasts", { role: "status" }),
  ];
}

function route() {
  const [, wanted, ...rest] = location.hash.split("/");
  const name = VIEWS.has(wanted) ? wanted : "now";
  const first = !view;
  for (const open of document.querySelectorAll("dialog")) open.close();
  for (const place of document.querySelectorAll("[data-view]")) {
    place.ariaCurrent = place.dataset.view === name ? "page" : null;
  }
  document.title = `${capital(name)} · stilltrue`;
  view = VIEWS.get(name)(...rest);
  swap(stage, view.node);
  scrollTo(0, 0);
  if (first || document.activeElement.closest(".tabs")) return;
  const title = stage.querySelector("h1");
  title.tabIndex = -1;
  title.focus({ preventScroll: true });
}

function countQuestions() {
  clearTimeout(badgeTimer);
  badgeTimer = setTimeout(async () => {
    if (!view) return;
    if (document.querySelector("[aria-busy=true]")) return countQuestions();
    const found = await questions().catch((error) => void messageOf(error));
    const waiting = found?.length ?? 0;
    swap(badge, waiting > 0 &&
      [waiting, waiting === MOST_QUESTIONS && "+", h("span.hidden", " waiting")]);
  }, BADGE_DELAY);
}

/** The banner is read out when it changes, so it is left alone when it has not. */
function announce(tone, text) {
  if (banner.textContent !== text) swap(banner, text && notice(tone, text));
}

function showStatus() {
  const { paused, proxy_failure, new_people: [person] } = session.status;
  if (paused) announce("doubt", "Memory is paused, so nothing new is stored. Resume it under Add.");
  else if (person && !proxy_failure) announce("doubt", `A client sent the new id “${person}”, ` +
    "which has a memory of its own. If that is you, or to dismiss this, run “stilltrue people”.");
  else announce("bad", proxy_failure ? `Memory failed in your last chat: ${proxy_failure}` : "");
  activity.hidden = !unread();
  activity.textContent = `Reading ${count(unread(), "message")}`;
  view?.onStatus?.();
}

const checkStatus = () => refreshStatus().catch((error) => announce("bad", messageOf(error)));

async function poll(round = 1) {
  if (!view) return;
  if (!document.hidden && (unread() || round % IDLE_POLLS === 0)) {
    await checkStatus();
  }
  setTimeout(poll, POLL_SECONDS * 1000, round + 1);
}

function onKey(event) {
  const typing = event.target.matches("textarea, select, input:not([type=range], [type=checkbox])");
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  const key = event.key?.toLowerCase();
  if (!view || typing || modified || !keysAreOn() || document.querySelector("dialog")) return;
  if (event.repeat && !"jk".includes(key)) return; // a held key must not settle the whole inbox
  const place = /^\d$/.test(key) && [...VIEWS.keys()][key - 1];
  const search = () => stage.querySelector("[type=search], [type=text], textarea")?.focus();
  const action = place
    ? () => (location.hash = `#/${place}`)
    : { "?": shortcuts, "/": search, ...view.keys }[key];
  if (!action) return;
  event.preventDefault();
  action();
}

async function start() {
  if (!token) return swap(document.body, signInPage());
  try {
    [session.reach] = await Promise.all([get("/page/reach"), refreshStatus()]);
  } catch (error) {
    if (error.code === 401) return;
    const again = button("Try again", () => location.reload());
    const failure = empty("warning", "The memory cannot be opened", messageOf(error), again);
    return swap(document.body, h("main.gate", failure));
  }
  swap(document.body, frame());
  route();
  countQuestions();
  poll();
}

events.addEventListener("status", showStatus);
events.addEventListener("changed", () => {
  view?.refresh();
  countQuestions();
});
events.addEventListener("stored", () => checkStatus().then(() => emit("changed")));
events.addEventListener("refused", () => {
  view = null;
  signOut();
  swap(document.body, signInPage("The server no longer accepts your token."));
});
addEventListener("hashchange", () => takeToken() || (view && route()));
addEventListener("keydown", onKey);
document.addEventListener("visibilitychange", () => view && !document.hidden && checkStatus());
// A file dropped beside the drop zone would otherwise replace the page.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
}

applyTheme();
if (!takeToken()) start();
