// Who is signed in. A browser has one sign-in, which all of its tabs follow.

// Each sign-in has a mark, which every tab can see even where the token is not remembered. A tab
// that slept through a change finds that its own mark is out of date.
const TOKEN = "token", SCOPE = "scope", MARK = "sign-in";
const tabs = new BroadcastChannel("sign-in");

function put(storage, entries) {
  for (const [key, value] of Object.entries(entries)) {
    if (value) storage.setItem(key, value);
    else storage.removeItem(key);
  }
}

const read = (storage) =>
  Object.fromEntries([TOKEN, SCOPE, MARK].map((key) => [key, storage.getItem(key)]));

if (!sessionStorage.getItem(TOKEN) || sessionStorage.getItem(MARK) !== localStorage.getItem(MARK)) {
  put(sessionStorage, read(localStorage));
}

/** Fixed until the page loads again, so that it never shows one memory and writes to another. */
export const { [TOKEN]: token, [SCOPE]: scope } = read(sessionStorage);

export const isRemembered = () => token !== null && localStorage.getItem(TOKEN) === token;

export const rememberToken = (on) =>
  put(localStorage, { [TOKEN]: on && token, [SCOPE]: on && scope });

/** Each tab writes all of it, because another's writes may reach it only after it has reloaded. */
function adopt({ given, remember, mark }) {
  const kept = (storage) => given && storage.getItem(TOKEN) === given && storage.getItem(SCOPE);
  const own = kept(sessionStorage) || kept(localStorage);
  put(localStorage, {
    [TOKEN]: remember && given, [SCOPE]: remember && kept(localStorage), [MARK]: mark,
  });
  put(sessionStorage, { [TOKEN]: given, [SCOPE]: own, [MARK]: mark });
}

function announce(change) {
  adopt(change);
  tabs.postMessage(change);
}

tabs.onmessage = ({ data }) => {
  adopt(data);
  if (data.given !== token) location.reload();
};

export function signIn(given, remember = localStorage.getItem(TOKEN) === given) {
  announce({ given, remember, mark: crypto.getRandomValues(new Uint32Array(2)).join("-") });
  location.reload();
}

export const signOut = () => announce({ given: null });

/** A tab keeps its own user and space, and a new tab starts with the last that were chosen. */
export function switchTo(chosen) {
  for (const storage of isRemembered() ? [sessionStorage, localStorage] : [sessionStorage]) {
    storage.setItem(SCOPE, JSON.stringify(chosen));
  }
  location.reload();
}
