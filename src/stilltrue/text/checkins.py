"""Word a check-in question, and read the answer to one."""

import re
from dataclasses import dataclass

from stilltrue.text.plain import fold, sentences
from stilltrue.text.terms import terms

_YOU = {
    "i": "you", "me": "you", "my": "your", "mine": "yours", "myself": "yourself", "i'm": "you're",
    "i've": "you've", "i'll": "you'll", "we": "you", "our": "your", "us": "you", "am": "are",
}  # fmt: skip
_FIRST_PERSON = re.compile(r"\b(?:I(?:['’](?:m|ve|ll))?|i|[Mm](?:e|y|ine|yself)|[Ww]e|[Oo]ur|us)\b")
_FILLER = r"(?:(?:currently|now|still|also|really|just|actually|absolutely|definitely) )*+"
_NOT_A_BARE_VERB = (
    r"(?:(?!need|feed)\w+ed|was|were|had|got|went|bought|took|began|left|quit|became|made|did|can"
    r"|sold|met|won|lost|gave|ran|came|saw|found|built|sent|wrote|paid|broke|spent|grew|told|said"
    r"|could|will|would|should|might|must|have (?:been|\w+ed|to)|think|guess|(?!fly|rely)\w+ly)\b"
)
_MINE = r"((?:my|our)(?: (?!that|who)[\w-]+){1,3}?)"
_FORMS = [
    (re.compile(pattern, re.IGNORECASE), question)
    for pattern, question in [
        (rf"(?:I['’]?m|I am|we['’]re|we are) {_FILLER}(.+)", "Are you still {}?"),
        (
            rf"(?:I|we)(?:['’]ve| have) {_FILLER}been {_FILLER}((?:\w+ing|into) .+?)"
            r"(?: (?:for|since) .+)?",
            "Are you still {}?",
        ),
        (r"(?:I|we)(?:['’]ve| have) got (.+)", "Do you still have {}?"),
        (r"I(?:['’]d| would) (?:love|like) (to .+)", "Do you still want {}?"),
        (rf"(?:I|we) {_FILLER}(?!{_NOT_A_BARE_VERB})([a-z]+(?: .+)?)", "Do you still {}?"),
        (rf"{_MINE} is {_FILLER}(.+)", "Is {} still {}?"),
        (rf"{_MINE} are {_FILLER}(.+)", "Are {} still {}?"),
        (
            rf"{_MINE} (live|work|run|play|sleep|start|drive|take|like|love|own)s (.+)",
            "Does {} still {} {}?",
        ),
        (r"(?-i:(?!It|Th|S?[Hh]e\b)([A-Z]\w*(?: [A-Z]\w*)*)) is (my .+)", "Is {} still {}?"),
    ]
]
_LONGEST = 16
_DATED = re.compile(r" (?:(?:right )?now|(?:later )?today|this week|soon|lately|these days)$")
_COMPOUND = re.compile(r"[,;] | but | and I ")
_NEGATIVE = re.compile(r"n['’]t\b|\b(?:not?|never)\b")

_LEAD = (
    r"\W*(?:(?:oh|ah|um|uh|hm+|ha(?:ha)+|lol|well|actually|sadly|thankfully|(?:un)?fortunately"
    r"|honestly|god|gosh|hell)\W+)*"
)
_ENDS = r"(?= *(?:[,.!]|$))"
_WHO = r"(?:i|we|it|he|she|they)"
_SO_IT_IS = rf"{_WHO} (?:(?:sure|certainly|still) )?(?:am|do|does|is|are|have){_ENDS}"
_YES = re.compile(
    rf" *(?:👍|✅|100%)|{_LEAD}(?:y|ye[sp]|yea|yeah|yup|aye|m+-?hm+|uh.huh|correct|indeed"
    r"|of course|absolutely|definitely|sure (?:am|do|is)|that's (?:right|correct)|no change"
    r"|still (?:am|do|is|are|there|here|true|at|in|with)|same as (?:ever|before|always)"
    rf"|(?:i'm )?afraid so|{_SO_IT_IS}|(?:right|sure){_ENDS})\b(?! (?:right|and no|no|not)\b)"
)
_NO = re.compile(
    rf"{_LEAD}(?:(?:n|no|not really)(?= *(?:[,.!;:-]|$| (?:{_WHO}|not|at|in|lol)\b))|nope|nah"
    r"|not any ?more|no longer|not (?:now|these days|since|for (?:ages|years|months))"
    rf"|(?:(?:i'm )?afraid |absolutely |definitely |of course )?not{_ENDS}|no(?= \w+ now\b)"
    rf"|{_WHO}(?: (?:don't|doesn't|isn't|aren't)|'(?:m|re|s) not)(?: any ?more)?{_ENDS})"
    r"\b[ ,.!;:-]*"
)
_UNSURE = re.compile(
    r"\b(?:not sure|no idea|maybe|kind of|sort of|but not|kidding|as if|like that|pigs"
    r"|(?:sure|right|yeah),? (?:and|because))\b|🙄|/s$"
)
_TAKEN_BACK = re.compile(rf"\b(?:still|you're right|{_SO_IT_IS})")
_ASKS_STILL = re.compile(r"\bstill\b|\bis that (?:right|correct|true)\b")
_OPEN_QUESTION = re.compile(r"\W*(?:what|why|how|which|who|when|where)\b")
_NO_CLEAR_YES = re.compile(r"\bor\b|n't\b|\bnot\b|\b(?:and|also) (?:do|are|is|shall|would|can) ")
_SUBJECT = re.compile(r"\b(?:is|are|do|does|has|have) (.*?)\bstill\b")
# Words that a check-in may add without asking about anything else.
_FRAMING = frozenset(
    terms("still way quick check anyway true right correct day said last time once mention btw "
          "curious question ask wondering case remember told knew heard down moment currently "
          "based eating seeing using got going together")
)  # fmt: skip
_ANSWERING = frozenset(terms("yes no not longer still any more anymore"))
_NAME = r"[A-Z][\w&'’-]*(?: [A-Z][\w&'’-]*)*"
_NEW_NAME = re.compile(
    rf"(?:it['’]?s |at |in |with |an? )?(?!I\b|Thank|Sorry|\w+ly\b)"
    rf"(?:({_NAME})|([a-z][\w&-]*)(?= now))"
    r"(?: now| these days| nowadays)?(?= *(?:[.!,]|$))"
)


@dataclass(frozen=True, slots=True)
class CheckInAnswer:
    still_true: bool
    end: int  # of the words that say so
    new_name: tuple[int, int] | None = None  # "Globex" in "no, Globex now"


@dataclass(frozen=True, slots=True)
class Asking:
    """An assistant's question as to whether something is still so."""

    text: str
    about: frozenset[str]  # its terms
    needed: frozenset[str]  # those of its subject and its names, which the fact must have
    plain: bool  # a bare yes or no can only answer this, and means one thing


def question_about(statement: str) -> str:
    statement = statement.rstrip(".! ")
    core = _DATED.sub("", statement)
    # "Are you still not…?" has no clear yes.
    simple = len(core.split()) <= _LONGEST and not (_COMPOUND.search(core) or is_negative(core))
    for pattern, question in _FORMS:
        if simple and (match := pattern.fullmatch(core)):
            return question.format(*map(_to_you, match.groups()))
    return f'You once said "{statement}". Is that still true?'


def is_negative(words: str) -> bool:
    return bool(_NEGATIVE.search(words))


def _to_you(words: str) -> str:
    return _FIRST_PERSON.sub(lambda match: _YOU[fold(match[0])], words)


def check_ins_in(reply: str) -> list[Asking]:
    """A bare "Is that still so?" is about the sentence before it."""
    found = [reply[start:end] for start, end in sentences(reply)]
    questions = [place for place, text in enumerate(found) if text.rstrip('*_)"” ').endswith("?")]
    closed = [place for place in questions if not _OPEN_QUESTION.match(fold(found[place]))]
    askings = []
    for place in questions:
        question = text = found[place].rpartition(": ")[2]
        if not _ASKS_STILL.search(fold(question)):
            continue
        if place and _FRAMING.issuperset(terms(question)):
            text = f"{found[place - 1]} {question}"
        names = re.findall(rf"(?<=[a-z] ){_NAME}", text)
        needed = terms(" ".join([*names, *_SUBJECT.findall(fold(question))]))
        plain = closed == [place] and not _NO_CLEAR_YES.search(fold(question))
        about = frozenset(terms(text)) - _FRAMING
        askings.append(Asking(text, about, about.intersection(needed), plain))
    return askings


def read_answer(message: str) -> CheckInAnswer | None:
    opening = fold(message[:200])
    first = opening.partition(". ")[0]
    if _UNSURE.search(first):
        return None
    if yes := _YES.match(opening):
        return CheckInAnswer(True, yes.end())
    if not (no := _NO.match(opening)) or _TAKEN_BACK.search(first, no.end()):
        return None
    if (name := _NEW_NAME.match(message, no.end())) and not _NO.match(opening, no.end()):
        return CheckInAnswer(False, name.end(), name.span(name.lastindex or 0))
    return CheckInAnswer(False, no.end())


def only_echoes(statement: str, question: str, message: str) -> bool:
    """Whether a statement is made of a check-in's words alone, with no plain yes behind it."""
    askings = [each for each in check_ins_in(question) if each.about.intersection(terms(statement))]
    if not askings or set(terms(statement)).intersection(terms(message)) - _ANSWERING:
        return False
    answer = read_answer(message)
    return not (answer and answer.still_true and all(each.plain for each in askings))


def with_new_name(statement: str, question: str, name: str) -> str | None:
    """The statement with another name in place of the one asked about, if that is plain."""
    names = [m for m in re.finditer(rf"(?<= )(?!I\b){_NAME}", statement) if m[0] in question]
    dated = re.search(r"\d|\b(?:since|for|ago|last|\w+ed)\b", statement)
    if len(names) != 1 or dated:
        return None
    return statement[: names[0].start()] + name + statement[names[0].end() :]
