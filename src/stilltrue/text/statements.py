"""Rules on a statement that are too plain to leave to a model: its subject, scope and claims."""

import re

from stilltrue.text.plain import fold, sentences

_EMOJI = "\u200d\u2600-\u27bf\ufe0f\U0001f000-\U0001faff"
_GREETING = re.compile(
    rf"(?:[\s{_EMOJI}]|(?:hi+|hey+|hello+|hiya|howdy|yo|good (?:morning|afternoon|evening))"
    r"(?: (?!i\b|im\b|my\b)[a-z]+(?![,:]? *\r?\n))?"  # a name on a line of its own opens a letter
    rf"(?: ?[,.!:-]+|(?= *[{_EMOJI}])|(?= (?:i|im|my)\b))"
    r"|(?:dear (?:assistant|ai|claude|chatgpt)"
    r"|thanks?(?: you)?|ok(?:ay)?|ye[sp]|yeah|sure|great|cool)[,.!]+)+"
)
_STANDING = re.compile(
    r"\b(?:always|never|ever|whenever|every|from now|going forward|in (?:the )?future|default"
    r"|prefer|stop|i (?:like|hate|want you)|when (?:i|you)|answers|replies|responses)\b"
)
_QUALIFIER = re.compile(
    r"\b(?:not|never|if|unless|whether|wish|hope|pretend|imagine|suppose|doubt|dreamt?|said|says"
    r"|claims?|thinks|wrote)\b|n't\b(?! forget)"
)
_TO_LISTENER = re.compile(r"\W*your?\b", re.IGNORECASE)
_OF_SPEAKER = re.compile(r"\b(?:i|im|ive|me|my|mine|we|us|our|ours)\b", re.IGNORECASE)
_CLAUSE_BREAK = re.compile(r"[,.;:!?()\n]| - |\b(?:but|and|because|since|so|btw|though|as|cos)\b")
_POSSESSED = re.compile(
    r"\b(?:my|our) (?:(?:little|big|older|younger|best|new|old|oldest|youngest|side|ex) )?([a-z-]+)"
)


def without_greeting(message: str) -> str:
    """The reader takes what follows "Hi," for a letter or a role, and bold for a paste."""
    greeting = _GREETING.match(fold(message[:200]))
    end = greeting.end() if greeting else 0
    return " " * end + message[end:].replace("**", "  ")


def is_one_off(instruction: str) -> bool:
    """Whether it is about the task in hand, as "keep it short" is."""
    words = fold(instruction)
    return bool(re.search(r"\b(?:it|this|these|here)\b", words)) and not _STANDING.search(words)


def is_about_the_listener(statement: str) -> bool:
    """ "You like tea" says nothing of whoever said it."""
    return bool(_TO_LISTENER.match(statement)) and not _OF_SPEAKER.search(statement)


def with_qualifier(message: str, start: int) -> int:
    """Where a statement must start so as to keep any words of its clause that deny or disown it."""
    clause = _CLAUSE_BREAK.split(fold(message[max(start - 80, 0) : start]))[-1]
    if len(clause) == 80:
        clause = clause.partition(" ")[2]
    return start - len(clause.lstrip()) if _QUALIFIER.search(clause) else start


def is_latin(text: str) -> bool:
    """The trained models read English alone, so other scripts yield no facts."""
    letters = [character for character in text if character.isalpha()]
    return sum(letter < "\u0250" for letter in letters) > 0.7 * len(letters)


def subject_of(statement: str, whose: str) -> str:
    if whose == "me":
        return "user"
    possessed = _POSSESSED.search(fold(statement))
    name = re.match(r"(?!(?:The|We|He|She|They|It|I|My|Our)\b)[A-Z][a-z]+", statement)
    if name or possessed:
        return name[0] if name else possessed[1] if possessed else ""
    return "someone else" if whose == "other" else "project"


_JOINT = re.compile(
    r"; |,? (?:and|but) (?=(?:i|we|he|she|they|the user) )|, (?:and|but) (?=(?:my|our|his|her) )"
    r"|,? (?:and|but) (?P<shared>)(?=(?:also )?(?:is|was|am|has|have|had|lives?|works?|owns?"
    r"|likes?|loves?|enjoys?|plays?|drives?|speaks?|uses?|moved|got|bought|weighs) )",
    re.IGNORECASE,
)
_SUBJECT = re.compile(r"(?:I|We|He|She|They|The user|(?:My|Our|The user's) \w+|[A-Z]\w+)(?=[ '’])")


def claims_of(text: str) -> list[str]:
    """Split a statement into claims, only where each part can be given its own subject."""
    claims: list[str] = []
    for start, end in sentences(text):
        sentence = text[start:end].rstrip(".")
        subject = _SUBJECT.match(sentence[:1].upper() + sentence[1:])
        cursor, prefix = 0, ""
        for joint in _JOINT.finditer(sentence):
            part = sentence[cursor : joint.start()]
            if subject is None or len((prefix + part).split()) < 3:
                continue
            if joint["shared"] is not None and re.search(r"\b(?:who|that|which)\b", part):
                continue  # the next verb may belong to the relative clause
            claims.append(prefix + part)
            cursor, prefix = joint.end(), "" if joint["shared"] is None else f"{subject[0]} "
            if not prefix:
                subject = _SUBJECT.match(sentence[cursor].upper() + sentence[cursor + 1 :])
        claims.append(prefix + sentence[cursor:])
    return claims
