"""What a fact's own words say of how long it will last."""

import re
from dataclasses import dataclass, replace

from stilltrue.forecast import rates
from stilltrue.forecast.rates import YEAR, Rate
from stilltrue.records import Fact
from stilltrue.text.dates import tells_of_a_start

# Assumptions: how much each sign multiplies the hazard, and how long "always" is.
TEMPORARY, HEDGED, ALWAYS_YEARS = 2.0, 1.5, 15.0
# Something with a stated end seldom ends before it.
_EARLY_END = 5.0


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b")


_TEMPORARY = _words(
    "for now|for the (?:time being|moment)|at the moment|right now|these days|lately|currently"
    "|temporar(?:y|ily)|for a (?:while|bit)|trying|interim"
)
_HEDGED = _words(
    "i (?:think|guess|suppose)|maybe|might|perhaps|probably|possibly|not sure|kind of|sort of"
    "|thinking (?:of|about)|considering"
)
_NEW = _words("just|recently|newly|new(?! (?:york|zealand|jersey|mexico|delhi|orleans))")
_ALWAYS = _words("always|all my life|my whole life|lifelong|for (?:years|decades|ages)")
_BEGAN = _words(
    "moved|relocated|started|began|joined|switched|became|bought|adopted|married|engaged|promoted"
    "|hired|enrolled|signed|diagnosed|took up|now|went ve(?:gan|getarian)"
)
_ENDS = _words("until|till|through|for (?:another|the next|the rest)|this (?:week|month)")
_ORIGIN = _words(
    "(?:was|were) born|birthday is|grew up|originally from|native|blood type|have a degree"
)
_OVER = _words(
    "no longer|any ?more|(?<!m )(?<!t )used to|finished|completed"
    "|gone off|lost interest|moved on|removed? .* (?:list|tasks)"
)
_TURN = re.compile(r"\bbut\b|;")  # what follows the last of these is what holds now
_AGE = re.compile(r"\b(?:(?:am|is|['’]m) \d\d?(?: years old|[.,!]|$)|\d\d?[ -]year[ -]old)")
_TASK = _words("need to|got to|remember to|remind me|to-do")
_LIKING = _words(
    "(?:dis)?likes?|loves?|enjoy(?:s|ing)?|prefers?|hates?|adores?|admired?|appreciate|fan of"
    "|(?:m|am|been|really|gotten|got) into|fascinat(?:ed|ing)|favou?rite"
)
_MATTERS_OF_TASTE = ("taste", "hobby", "travel", "outlook", "climate", "activity")
_HABIT = _words("every|each|daily|always|never|usually|often|chronic|avoid|when(?:ever)?")
_AILMENT = _words(
    "a (?:\\w+ )?(?:cold|cough|fever|headache|migraine|hangover|bug|virus|rash)|flu|(?<!long )covid"
    "|sore throat|food poisoning|infection|sprain(?:ed)?|jet.?lag(?:ged)?|under the weather"
)
_STANDING_NEEDS = ("allergy", "diet", "health", "beliefs")  # "I need to eat gluten-free"
_GOAL = _words(
    "goal|aim(?:ing)?|(?:want|trying|hope|hoping|motivated|determined|(?:d|would) (?:like|love)) to"
)
_DAYS = _words("today|tonight|this week(?:end)?|a?m on (?:holiday|vacation)")
_SEASON = _words(
    "this (?:month|year|term|semester|quarter|season|spring|summer|autumn|fall|winter)"
)
_PHASE = _words(
    "pregnant|unemployed|between jobs|job.hunting|looking for|training for|preparing for|recovering"
    "|on (?:\\w+ )?leave|a?m (?:reading|watching|staying)"
)
_LIFELONG = _words("a?m retired|diabet(?:es|ic)|asthma|epilepsy|co?eliac|adhd|autis(?:m|tic)")
_FOR_A_WHILE = ((_DAYS, rates.PASSING), (_SEASON, rates.SEASON))
_OF_STATES = (
    (_AGE, rates.AGE),
    (_PHASE, rates.PHASE),
    (_LIFELONG, rates.LIFELONG),
)
_DWELLING = ((_words("rent(?:s|ing|ed|al)?|landlord|lease"), rates.RENTING),
             (_words("(?<!my )owns?|bought|mortgage"), rates.OWNING))  # fmt: skip
# Topics whose published rates differ by a word.
_WITHIN_TOPIC = {
    "home": _DWELLING,
    "housing": _DWELLING,
    "partner": ((_words("married|wife|husband|spouse"), rates.MARRIED),),
    "devices": ((_words("i?phone|smartphone|pixel|galaxy"), rates.PHONE),),
    "diet": (
        (_words("vegetarian|vegan|pescatarian"), rates.MEATLESS),
        (_words("keto|paleo|low.carb|fasting|dieting|on a diet"), rates.SLIMMING),
    ),
}


@dataclass(frozen=True, slots=True)
class Curve:
    """A fact's curve before anything is learned of its user. Times are in Unix seconds."""

    rate: Rate
    shape: float
    scale: float
    began: float
    temporary: bool
    hedged: bool
    reasons: tuple[str, ...]


def read(fact: Fact) -> Curve:
    text = fact.text.lower()
    rate = _rate(fact, text)
    temporary, hedged = bool(_TEMPORARY.search(text)), bool(_HEDGED.search(text))
    tenure, of_tenure = _tenure(fact, text, rate)
    signs = (of_tenure, "it was said as temporary" * temporary, "it was hedged" * hedged)
    shape = rate.shape * TEMPORARY**temporary * HEDGED**hedged
    began = fact.said_at.timestamp() - tenure
    return Curve(
        rate,
        shape,
        rate.scale * YEAR,
        began,
        temporary,
        hedged,
        (rate.reason, *filter(None, signs)),
    )


def _rate(fact: Fact, text: str) -> Rate:
    if fact.expires_at and (fact.kind != "passing" or _ENDS.search(text)):
        years = max((fact.expires_at - fact.said_at).total_seconds(), 1) / YEAR
        return Rate("dated", 1, _EARLY_END * years, 0, "it has a stated end")
    if _OVER.search(_TURN.split(text)[-1]):
        return rates.OVER
    standing = fact.kind == "instruction" or (
        fact.kind == "state" and fact.topic in _STANDING_NEEDS
    )
    if _TASK.search(text) and not standing and not _HABIT.search(text):
        return rates.TASK
    ailing = fact.topic == "health" and _AILMENT.search(text) and not _HABIT.search(text)
    if fact.kind == "passing" or ailing:
        return rates.PASSING
    if fact.kind in ("state", "plan") and _GOAL.search(text):
        # One person may keep to a budget for years, and change their step count weekly.
        return replace(rates.GOAL, name=f"{fact.topic} goal")
    if fact.kind in ("state", "event") and fact.topic in _MATTERS_OF_TASTE and _LIKING.search(text):
        return rates.BY_TOPIC["taste"]
    if fact.kind == "plan":
        return rates.PLAN
    if _ORIGIN.search(text):
        return rates.ORIGIN
    if fact.kind == "event" and not _BEGAN.search(text):
        return rates.PAST
    # In "I started my new job this week", the week is when it began, and not how long it lasts.
    began = tells_of_a_start(text) or _NEW.search(text)
    of_states = _OF_STATES if began else _FOR_A_WHILE + _OF_STATES
    by_words = of_states * (fact.kind == "state") + _WITHIN_TOPIC.get(fact.topic, ())
    found = (rate for pattern, rate in by_words if pattern.search(text))
    return next(found, rates.BY_TOPIC.get(fact.topic, rates.OTHER))


def _tenure(fact: Fact, text: str, rate: Rate) -> tuple[float, str]:
    """How many seconds it had held when it was said, and the reason to give for that, if any."""
    if not rate.tenure or fact.kind in ("passing", "plan", "instruction"):
        return rate.tenure * YEAR, ""
    if fact.valid_from < fact.said_at:
        held = (fact.said_at - fact.valid_from).total_seconds()
    elif fact.kind == "event" or _NEW.search(text) or _OVER.search(text):
        held = 0
    elif _ALWAYS.search(text):
        held = max(ALWAYS_YEARS, rate.tenure) * YEAR
    else:
        return rate.tenure * YEAR, ""
    if held < YEAR / 2:
        return held, "it was new when it was said"
    return held, "it had already held for years" * (held >= 3 * YEAR)
