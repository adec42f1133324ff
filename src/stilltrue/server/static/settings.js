// Signing in, whose memory is shown, the theme and the keys.

import { isRemembered, rememberToken, session, signIn, signOut, switchTo } from "./api.js";
import { h } from "./dom.js";
import { button, checkbox, dialog, field, guarded, submit } from "./parts.js";

const REMEMBER = "Remember the token on this device";
const SHORTCUTS = {
  Anywhere: [["1 to 6", "Go to a view"], ["/", "Search or ask"], ["?", "This list"],
    ["Esc", "Close a panel"]],
  "In Review": [["J", "Next"], ["K", "Previous"], ["Y", "Yes, it is true"], ["N", "No, it is not"],
    ["E", "See the evidence"], ["U", "Undo"]],
};

export const brand = () =>
  h("span.brand", h("img", { src: "/static/icon.svg", alt: "", width: 28, height: 28 }),
    "stilltrue");

export function signInPage(refused) {
  let remember = false;
  const given = h("input", { type: "password", required: true, autocomplete: "off" });
  const onsubmit = guarded(() => {
    signIn(given.value);
    if (remember) rememberToken(true);
    location.reload();
  });
  return h("main.gate", h("form.card.stack", { onsubmit },
    brand(), h("h1", "See what your assistant believes"),
    refused && h("p.notice.bad", { role: "alert" }, "The server does not accept that token."),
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

export function switcher() {
  const { status, reach } = session;
  const [user, users] = choice(reach.users ?? [], { value: status.user, required: true });
  const [space, spaces] = reach.confined
    ? [h("select", reach.spaces.map((value) =>
      h("option", { value, selected: value === status.space }, value)))]
    : choice(reach.spaces, { value: status.space, placeholder: "None" });
  const onsubmit = guarded(async () => {
    const scope = { user: user.value.trim() || status.user, space: space.value.trim() };
    await switchTo(scope);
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
