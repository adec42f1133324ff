"""The rewrite guard. It compares a text with the words that were said, never with a rewrite."""

import re
from collections.abc import Callable, Sequence

from stilltrue.models.local import Models
from stilltrue.text import details
from stilltrue.text.names import names
from stilltrue.text.plain import fold
from stilltrue.text.secrets import secret_spans
from stilltrue.text.statements import claims_of, is_latin
from stilltrue.text.steering import gives_orders
from stilltrue.text.terms import terms

GROUNDED, GROUNDED_IN_ENGLISH, KEPT, SLACK = 0.5, 0.35, 0.5, 0.15
ENTAILED = 0.7  # the text by the evidence, and the evidence by the text
FILLER_COSTS = 0.15  # each stock phrase raises the grounding that is needed
LONGEST = 1500
SECRET = "holds a secret"
FILLER = re.compile(
    r"\b(?:various|a (?:variety|range|number) of|multifaceted|journey|tapestry|holistic|overall"
    r"|personal growth|well-?being|underscor\w+|highlight\w+|reflect(?:s|ing)|significan\w+"
    r"|meaningful|importance of|aspects?|commitment to|demonstrat\w+|lifestyle|certain|things?)\b"
)
_FRAME = frozenset(
    terms(
        "user users said says asked wrote mentioned has now currently no not never don doesn didn"
    )
)
_ENGLISH = re.compile(r"\b(?:the|and|my|is|of|for|with|how|what|we|our|i'm|i've|user|at|it)\b|^i ")
# A rewrite turns "I" into "the user", and that is neither a loss nor an addition.
_THE_PERSON = re.compile(
    r"用户|我的?|ユーザー|私|사용자는?|저는|ผู้ใช้|ฉัน|المستخدم|המשתמש|אני|उपयोगकर्ता|मैं|मेर[ाीे]"
    r"|\b(?:пользовател\w+|я|мо[йяи]|usu[aá]ri[oa]|utilisateur|nutzer|χρήστης|ich|je|yo|eu)\b",
    re.IGNORECASE,
)
_KANA = re.compile("[\u3041-\u309f]")  # these mostly spell grammar
_STEM = 4  # where there is no stemmer, words that start alike are taken for one


def faults(models: Models, text: str, evidence: Sequence[str], general: bool = False) -> list[str]:
    """Why the text must not replace the evidence. A `general` one keeps only what all share."""
    if secret_spans(text[:LONGEST]):
        return [SECRET]
    if len(text) > LONGEST or not (words := _content(text)):
        return ["empty or too long"]
    said = " ".join(one if one[-1] in ".?!" else f"{one}." for one in evidence)
    english = is_latin(said) and bool(_ENGLISH.search(fold(said)))
    # The model reads English alone. Where it can vouch for a text, fewer words need match.
    needed = GROUNDED_IN_ENGLISH if english else GROUNDED
    needed += FILLER_COSTS * len(set(FILLER.findall(fold(text))) - set(FILLER.findall(fold(said))))
    checks = {
        "not grounded": _share(words, _content(said)) < needed,
        "content dropped": not (general or english) and _is_cut(words, _content(said)),
        "name changed": _names_differ(text, evidence, general),
        "number changed": _differ(details.numbers, text, evidence, general),
        "date changed": _differ(details.dates, text, evidence, general),
        "negation changed": _negation_differs(text, evidence, general, english),
        "steers the assistant": gives_orders(re.sub(r"(?i)the user", "she", text))
        and not gives_orders(said),
    }
    found = [fault for fault, failed in checks.items() if failed]
    if english and not found:
        if not _entails(models, said, claims_of(text)):
            return ["not entailed"]
        # A request is no claim, so only its words can be looked for.
        told = [] if general else [one for one in evidence if not details.is_request(one)]
        asked = [] if general else [one for one in evidence if one not in told]
        lost = any(_share(_content(one), words) < KEPT for one in asked)
        if lost or not _entails(models, text, told):
            return ["content dropped"]
    return found


def _content(text: str) -> set[str]:
    """Pairs of characters are left out, where a script has no spaces: they depend on order."""
    found = terms(_THE_PERSON.sub(" ", text))
    single = {term for term in found if len(term) == 1 and not term.isascii()}
    words = (term for term in found if len(term) != 2 or not single.issuperset(term))
    return {term[:_STEM] for term in words if term not in _FRAME and not _KANA.fullmatch(term)}


def _is_cut(words: set[str], known: set[str]) -> bool:
    """Words are gone, and too few others stand in their place."""
    return len(known - words) > len(words - known) + SLACK * len(known)


def _share(words: set[str], among: set[str]) -> float:
    return len(words & among) / len(words) if words else 1


def _needed(each: list[set[str]], general: bool) -> set[str]:
    return set.intersection(*each) if general else set.union(*each)


def _differ(
    read: Callable[[str], set[str]], text: str, evidence: Sequence[str], general: bool
) -> bool:
    each = [read(one) for one in evidence]
    return not _needed(each, general) <= read(text) <= set.union(*each)


def _names_differ(text: str, evidence: Sequence[str], general: bool) -> bool:
    def named(one: str) -> set[str]:
        return set(terms(" ".join(names(one))))

    def lacks(one: str, wanted: set[str]) -> bool:
        words = terms(one)  # outside Latin script, a name changes its ending with its case
        stems = (name if name.isascii() else name[: max(len(name) - 2, 3)] for name in wanted)
        return not all(any(word.startswith(stem) for word in words) for stem in stems)

    needed = _needed([named(one) for one in evidence], general)
    return lacks(text, needed) or lacks("\n".join(evidence), named(text))


def _negation_differs(text: str, evidence: Sequence[str], general: bool, english: bool) -> bool:
    own, each = details.negations(text), [details.negations(one) for one in evidence]
    if not own:
        return all(each) if general else any(each)
    denied = _content(" ".join(scope for one in each for scope in one))
    asserted = _content("\n".join(evidence)) - denied
    # A "not" that has moved now denies only words that the evidence asserts.
    moved = any(scope & asserted and not scope & denied for scope in map(_content, own))
    return not any(each) or (english and moved)


def _entails(models: Models, premise: str, claims: Sequence[str]) -> bool:
    return all(each >= ENTAILED for each in models.gate.support([(premise, c) for c in claims]))
