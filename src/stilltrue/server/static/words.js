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

export const INFERENCES = {
  abstraction: "About you", response: "How you like answers", thread: "Thread",
  pattern: "Pattern", cluster: "Recurring subject", summary: "Summary", edge: "Link",
};

export const author = (name) =>
  ({ user: "you", "built-in": "the built-in models", heal: "the routine check" })[name] ?? name;

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

const PLAINER = [
  [/^knock-on: /, ""],
  [/^held for review: /, "held back: "],
  [/^a claim does not follow from the sources/, "the words that it cites do not say this"],
  [/\bthe user's\b/g, "your"],
  [/\bthe user has\b/g, "you have"],
  [/\b(the|this) user\b/g, "you"],
  [/\bthemselves\b/g, "yourself"],
  [/\bsittings\b/g, "conversations"],
];

/** One of the memory's fixed phrases, as a sentence for its owner. */
export const reason = (phrase) =>
  `${capital(PLAINER.reduce((text, [from, to]) => text.replace(from, to), phrase))}.`;

const dates = (options) => {
  const format = new Intl.DateTimeFormat(undefined, options);
  return (time) => format.format(new Date(time));
};
export const date = dates({ day: "numeric", month: "short", year: "numeric" });
export const month = dates({ month: "short", year: "numeric" });

export const DAY = 86_400_000;
const relative = new Intl.RelativeTimeFormat("en", { numeric: "always" });

export function ago(time) {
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
