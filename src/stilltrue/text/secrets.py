"""Find passwords and keys, which must reach neither a fact, an index nor a context."""

import re

MASK = "•"

_SHAPES = re.compile(
    r"""
    -----BEGIN[A-Z ]*PRIVATE\ KEY-----.*?(?:-----END[A-Z ]*-----|\Z)
    | (?<![\w-])(?:
        (?:sk|pk|rk|gsk|hf|npm|pypi|gh[pousr]|github_pat|glpat|xox[a-z]|whsec)[-_](?=[\w-]{0,80}[\dA-Z])[\w-]{10,}
        | (?:AKIA|ASIA)[A-Z0-9]{12,} | AIza[\w-]{20,} | eyJ[\w-]{8,}\.[\w.-]{8,}
        | (?=[\w+]{0,40}\d)(?=[\w+]{0,40}[a-z])(?=[\w+]{0,40}[A-Z])[A-Za-z0-9+]{28,}=*
        | \d{3}-\d\d-\d{4}\b | (?:\d{4}[ -]){3}\d{3,4}\b | [3-6]\d{14,15}\b
    )
    | (?<=[Bb]earer\ )[\w.~+/=-]{12,}
    """,
    re.VERBOSE | re.DOTALL,
)
_IN_URL = re.compile(r"://[^\s/:@]{0,80}:([^\s/]{1,200})@")
_WORDS = (
    r"pass(?:word|wd|wrd|phrase|code)s?|pasword|pwd?|pin|cvv|ssn|otp|credentials|login"
    r"|(?:api|secret|access|private|licen[cs]e|ssh|encryption|product|openai|aws|stripe)[ _-]?key"
    r"|(?:api|access|auth|bearer|refresh|github|bot|my)[ _-]token|(?:client|app|jwt)[ _-]secret"
    r"|(?:seed|recovery)[ _-](?:phrase|words|codes?)"
    r"|(?:door|gate|alarm|safe|garage|lock|lockbox|security|access|backup|2fa|wifi)"
    r" (?:code|combination|combo|key|pass)"
    r"|contraseña|passwort|mot de passe|senha|пароль|密码|密碼|パスワード|暗証番号|비밀번호"
)
_NAME = re.compile(rf"(?<![a-z])(?:{_WORDS}|(?:token|secret|_key)(?=[\"']? ?[:=]))(?![a-z])", re.I)
_GIVES = re.compile(
    r"(?: (?:for|to|on|at|of|number|code)\b[^\n:=,]{0,50}?)?[\"']?"
    r"(?: ?[:=：是为は]|['’]s | (?:is|was|are|to|as|es|ist|est)\b:?)"
    r" ?(?:(?:now|still|just|set to) )?(?P<value>[^\n]{1,200}?)"
    r"(?=[.!?,;。](?:\s|$)|\n|$|(?<=[^\n]{200}))",
    re.I,
)
# What follows "my password is" when no password does.
_REMARK = re.compile(
    r"(?:not|no|too|a|an|the|my|in|on|be|so|very|really|being|weak|strong|wrong|long|short|missing"
    r"|expired|invalid|incorrect|required|stored|saved|broken|slow|working|failing)\b(?: |$)",
    re.I,
)
_LOOKS_SECRET = re.compile(
    r"(?<!\S)(?:[\"'“`]\S{4,}[\"'”`]|\d{4,}\b|(?=\S{0,60}\d)(?=\S{0,60}[^\W\d])\S{5,}|\w+[!@#$%^&*]+\w\S*)"
)
_NOT_A_SECRET = re.compile(r" (?:manager|reset|page|form|field|screen|policy|flow|hash|down)", re.I)
_STOP = re.compile(r"\n|[.!?]\s+(?![Ii]t['’ ])")


def secret_spans(text: str) -> list[tuple[int, int]]:
    spans = [match.span() for match in _SHAPES.finditer(text)]
    spans += [match.span(1) for match in _IN_URL.finditer(text)]
    for name in _NAME.finditer(text):
        if _NOT_A_SECRET.match(text, name.end()):
            continue
        given = _GIVES.match(text, name.end())
        if given and not _REMARK.match(given["value"]):
            spans.append(given.span("value"))
        start, end = max(name.start() - 60, 0), name.end() + 120
        start = max(
            (stop.end() for stop in _STOP.finditer(text, start, name.start())), default=start
        )
        if stop := _STOP.search(text, name.end() + 2, end):
            end = stop.start()
        for word in _LOOKS_SECRET.finditer(text, start, end + 200):
            if word.start() < end and not _NAME.search(word[0]):
                spans.append(word.span())
    return spans


def blank(text: str, spans: list[tuple[int, int]]) -> str:
    """The text with these spans masked. Every other character keeps its offset."""
    if not spans:
        return text
    characters = list(text)
    for start, end in spans:
        characters[start:end] = MASK * len(characters[start:end])
    return "".join(characters)


def without_secrets(text: str) -> str:
    return blank(text, secret_spans(text))


def shown(masked: str) -> str:
    """Masked text for display, with no hint of how long each hidden part is."""
    return re.sub(f"{MASK}{{3,}}", "[hidden]", masked)
