"""Rules on a statement that are too plain to leave to a model: its script and its claims."""

import re

from stilltrue.text.plain import sentences

_LONGEST_SENTENCE = 40
_OF_SPEAKER = re.compile(r"\b(?:i|im|ive|me|my|mine|we|us|our|ours)\b", re.IGNORECASE)
_OF_THE_USER = re.compile(
    r"^\W*(?:I|My|You|Your)(?=[ '’])|\b[Tt]he [Uu]ser['’]s\b"
    r"|^\W*(?:The )?[Uu]ser (?:\w+ly |also |always |never |now )?"
    r"(?:\w+(?:[^s]s|ed|n['’]t)|can|will|would)\b"
)


def speaks_of_oneself(text: str) -> bool:
    return bool(_OF_SPEAKER.search(text))


def speaks_of_the_user(text: str) -> bool:
    """In an agent's words. "The user table" is no person."""
    return bool(_OF_THE_USER.search(text))


def without_questions(message: str) -> tuple[int, int]:
    """A message less the questions that open or close it, unless it has nothing else."""
    kept = [(start, end) for start, end in sentences(message) if "?" not in message[start:end]]
    telling = any(speaks_of_oneself(message[start:end]) for start, end in kept)
    return (kept[0][0], kept[-1][1]) if telling else (0, len(message))


def own_sentence(said: str) -> str | None:
    """A sentence as it was typed, with its capital and full stop. None if it could be no fact."""
    words = said.split()
    if not 3 <= len(words) <= _LONGEST_SENTENCE or "?" in said or not speaks_of_oneself(said):
        return None
    text = " ".join(words).rstrip(".!,;: ")
    return f"{text[0].upper()}{text[1:]}."


def is_latin(text: str) -> bool:
    """The trained models read English alone, so other scripts yield no facts."""
    letters = [character for character in text if character.isalpha()]
    return sum(letter < "\u0250" for letter in letters) > 0.7 * len(letters)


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
