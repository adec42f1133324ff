// Plain words for the memory's terms, dates and numbers.

export const AREAS = {
  Place: {
    home: "Home", housing: "Housing", climate: "Climate", local: "Neighbourhood", travel: "Travel",
  },
  "Work and study": {
    work: "Work", workplace: "Workplace", school: "Study", project: "Projects",
    commute: "Commute", schedule: "Routine",
  },
  Health: { allergy: "Allergies", health: "Health", exercise: "Exercise", diet: "Diet" },
  "People and pets": {
    partner: "Partner", family: "Family", household: "Household", social: "Friends", pets: "Pets",
  },
  "Things and money": {
    devices: "Devices", vehicle: "Vehicles", belongings: "Belongings", money: "Money",
    legal: "Legal",
  },
  Interests: { hobby: "Hobbies", taste: "Tastes", activity: "Activities" },
  You: {
    style: "How to answer", identity: "Identity", outlook: "Outlook", beliefs: "Beliefs",
    sexuality: "Sexuality",
  },
};
export const TOPICS = Object.assign({}, ...Object.values(AREAS));
/** The words under which each topic is shown, and so can be searched for. */
export const TOPIC_NAMES = Object.fromEntries(Object.entries(AREAS).flatMap(([area, topics]) =>
  Object.entries(topics).map(([topic, label]) => [topic, `${area} ${label}`])));

/** Each status, with its name and the tone that colours it everywhere. */
export const STATUSES = {
  current: ["Believed", "good"],
  doubted: ["In doubt", "doubt"],
  superseded: ["No longer true", "past"],
  expired: ["Ran out", "past"],
  quarantined: ["Held back", "bad"],
  rejected: ["Rejected", "bad"],
  proposed: ["Only a guess", "guess"],
  confirmed: ["Borne out", "good"],
  withdrawn: ["Withdrawn", "past"],
};

/** What each event of a fact's history is called. */
export const STEPS = {
  stated: ["Said", "good"], confirmed: ["Confirmed", "good"], doubted: ["Put in doubt", "doubt"],
  superseded: ["Ended", "past"], expired: ["Ran out", "past"], quarantined: ["Held back", "bad"],
  rejected: ["Rejected", "bad"], withdrawn: ["Challenge withdrawn", "good"],
  locked: ["Locked", "good"], unlocked: ["Unlocked", "past"], merged: ["Merged", "past"],
  undone: ["Decision undone", "past"], queued: ["Check-in planned", "info"],
  offered: ["Check-in offered to the assistant", "info"], asked: ["Check-in asked", "info"],
};

export const HIDDEN = {
  withheld: "Off the record: this is withheld, so no fact comes of it and no assistant sees it.",
  sealed: "This is sealed: only the lived memory uses it.",
  topic: "Words on a topic that you left out are hidden, and no fact is kept on it.",
  secret: "What looks like a password or a key is hidden, and never becomes a fact.",
  part: "Words that were forgotten, rejected or held back are hidden, as are replies to them.",
};

export const INFERENCES = {
  abstraction: "About you", response: "How you like answers", thread: "Thread",
  pattern: "Pattern", cluster: "Recurring subject", summary: "Summary", edge: "Link",
};

export const author = (name) =>
  ({ user: "you", "built-in": "the built-in models", heal: "the routine check" })[name] ?? name;

export const hearsay = (fact) =>
  (fact.claims.some((claim) => claim.check === "finding") ? "An agent’s finding" : "Second-hand");

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function speaker(turn) {
  if (turn.origin === "document") return "Document";
  if (turn.origin === "reported") return "Reported";
  return turn.speaker ?? (turn.role === "user" ? "You" : capital(turn.role));
}

const LONGEST_QUOTED = 120;

export function quoted(text) {
  const letters = Array.from(text);
  return `“${letters.slice(0, LONGEST_QUOTED).join("")}${letters[LONGEST_QUOTED] ? "…" : ""}”`;
}

const PLAINER = [
  [/^knock-on: /, ""],
  [/^held for review: /, "held back: "],
  [/^a claim does not follow from the sources/, "the words that it cites do not say this"],
  [/\b(the|this) user's\b/g, "your"],
  [/\b(the|this) user has\b/g, "you have"],
  [/\b(the|this) user is\b/g, "you are"],
  [/\b(the|this) user\b/g, "you"],
  [/\bthemselves\b/g, "yourself"],
  [/\bsittings\b/g, "conversations"],
];

/** One of the memory's fixed phrases, as a sentence for its owner. */
export const reason = (phrase) =>
  `${capital(PLAINER.reduce((text, [from, to]) => text.replace(from, to), phrase))}.`;

// As in records/times.py: one day stands for no date, and two times of day for a whole day.
const isDated = (time) => !new Date(time).toISOString().startsWith("1970-01-02");
const isWholeDay = (time) => /T(12:00:00\.000|09:59:59\.999)Z/.test(new Date(time).toISOString());

const dates = (options) => {
  const [local, universal] = [undefined, "UTC"].map(
    (timeZone) => new Intl.DateTimeFormat(undefined, { ...options, timeZone }));
  // Stored times come as text. Any other is a place on the page's own axis.
  const format = (time) => (typeof time === "string" && isWholeDay(time) ? universal : local);
  return (time) => (isDated(time) ? format(time).format(new Date(time)) : "undated");
};
export const date = dates({ day: "numeric", month: "short", year: "numeric" });
export const month = dates({ month: "short", year: "numeric" });

export const DAY = 86_400_000;
const relative = new Intl.RelativeTimeFormat("en", { numeric: "always" });

export function ago(time) {
  if (!isDated(time)) return "at an unknown time";
  const days = Math.round((Date.now() - new Date(time)) / DAY);
  if (days < 1) return "today";
  if (days < 45) return relative.format(-days, "day");
  if (days < 700) return relative.format(-Math.round(days / 30.4), "month");
  return relative.format(-Math.round(days / 365), "year");
}

export const number = (value) => value.toLocaleString();
export const percent = (share) => `${Math.round(share * 100)}%`;
/** A model's estimate is never certain, so it is not rounded to 0 or 100. */
export const chance = (share) => percent(Math.min(Math.max(share, 0.01), 0.99));
export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;
