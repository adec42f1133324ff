// Signing in, whose memory is shown, the theme and the keys.

import { Problem, accepts, get, session } from "./api.js";
import { h, swap } from "./dom.js";
import { button, checkbox, dialog, field, guarded, messageOf, notice, submit } from "./parts.js";
import { isRemembered, rememberToken, signIn, signOut, switchTo } from "./signin.js";

const REMEMBER = "Remember the token on this device";
const SHORTCUTS = {
  Anywhere: [["1 to 7", "Go to a view"], ["/", "Search or ask"], ["?", "This list"],
    ["Esc", "Close a panel"]],
  "In Review": [["J", "Next"], ["K", "Previous"], ["Y", "Yes, it is true"], ["N", "No, it is not"],
    ["E", "See the evidence"], ["U", "Undo"]],
};

export const brand = () =>
  h("span.brand", h("img", { src: "/static/icon.svg", alt: "", width: 28, height: 28 }),
    "stilltrue");

export async function tryToken(typed, remember) {
  const given = typed.replace(/[^ -~]/g, "").trim();
  if (!(await accepts(given))) throw new Problem("The server does not accept that token.", 401);
  signIn(given, remember);
}

export function signInPage(refusal) {
  let remember = false;
  const given = h("input", { type: "password", required: true, autocomplete: "off" });
  const trouble = h("div", { role: "alert" }, refusal && notice("bad", refusal));
  const onsubmit = guarded(() => tryToken(given.value, remember)
    .catch((error) => swap(trouble, notice("bad", messageOf(error)))));
  return h("main.gate", h("form.card.stack", { onsubmit },
    brand(), h("h1", "See what your assistant believes"), trouble,
    h("p", "This memory is private. To get its token, run this where the server runs:"),
    h("code.command", "stilltrue token"),
    field("Token", given), checkbox(REMEMBER, remember, (on) => (remember = on)), submit("Open"),
    h("p.muted", "Or skip this step next time with ", h("code", "stilltrue serve --open"), ".")));
}

let lists = 0;

function choice(names, attributes) {
  const id = `names-${++lists}`;
  const input = h("input", { list: id, autocomplete: "off", ...attributes });
  return [input, h("datalist", { id }, names.map((value) => h("option", { value })))];
}

const alike = new Intl.Collator("en", { sensitivity: "accent" });

/** The known name that was meant, whatever case it was typed in. */
const spelled = (typed, names) =>
  names.includes(typed) ? typed : names.find((name) => !alike.compare(name, typed));

function startNew(kind, scope) {
  const box = dialog(`Start a new ${kind}?`, h("div.stack",
    h("p", `There is no ${kind} called `, h("strong", scope[kind]), " yet."),
    h("div.buttons.end", button("Cancel", () => box.close()),
      button("Start it", () => switchTo(scope), "primary"))));
}

export function switcher() {
  const { status, reach } = session;
  const [user, users] = choice(reach.users ?? [], { value: status.user, required: true });
  const [space, spaces] = reach.confined
    ? [h("select", reach.spaces.map((value) =>
      h("option", { value, selected: value === status.space }, value)))]
    : choice(reach.spaces, { value: status.space, placeholder: "None" });
  const onsubmit = guarded(async () => {
    const scope = { user: user.value.trim() || status.user, space: space.value.trim() };
    const reachOf = () => get(`/page/reach?${new URLSearchParams(scope)}`); // refuses a bad name
    const knownUser = spelled(scope.user, [status.user, ...(await reachOf()).users ?? []]);
    scope.user = knownUser ?? scope.user;
    const here = scope.user === status.user && status.space ? [status.space] : [];
    const knownSpace = spelled(scope.space, ["", ...here, ...(await reachOf()).spaces]);
    scope.space = knownSpace ?? scope.space;
    if (knownUser === undefined) startNew("user", scope);
    else if (knownSpace === undefined) startNew("space", scope);
    else switchTo(scope);
  });
  return h("form.stack", { onsubmit },
    reach.users ? [field("User", user), users] : h("p", "You are ", h("strong", status.user), "."),
    field("Space", space), spaces,
    h("p.muted", "A space is a project or a part of life, and what is said in it stays there. ",
      "What is said in none is seen from all."),
    h("div", submit("Switch", "plain")));
}

export function account() {
  const leave = () => {
    signOut();
    location.reload();
  };
  dialog("Whose memory", h("div.stack", switcher(), h("hr"),
    h("div.spread", checkbox(REMEMBER, isRemembered(), rememberToken), button("Sign out", leave))));
}

export const keysAreOn = () => !localStorage.getItem("no-keys");

export function shortcuts() {
  const enable = (on) => localStorage.setItem("no-keys", on ? "" : "1");
  dialog("Keyboard shortcuts", h("div.stack",
    Object.entries(SHORTCUTS).map(([where, keys]) => h("section.stack.tight", h("h3", where),
      h("dl.shortcuts", keys.map(([key, what]) => [h("dt", h("kbd", key)), h("dd", what)])))),
    checkbox("Use single-key shortcuts", keysAreOn(), enable)));
}

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
}

/** Going back to the system's own theme follows the system again. */
export function toggleTheme() {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  localStorage.setItem("theme", localStorage.getItem("theme") === other ? "" : other);
  applyTheme();
}
