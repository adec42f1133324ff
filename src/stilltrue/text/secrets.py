"""Find passwords, keys and identifying numbers, which must reach no fact, index or context."""

import hashlib
import re
from collections.abc import Iterator

from stilltrue.records import Bounds
from stilltrue.text.plain import overwritten
from stilltrue.text.secret_formats import formatted_secrets
from stilltrue.text.wrappers import private_spans

MASK = "•"

_IN_COMMAND = re.compile(
    r"""
    ://[^\s/:@]{0,80}:([^\s/]{1,200})@
    | \s(?:-u|--user|--auth|--proxy-user)[ =]?["']?[^\s:]{1,80}:(?!\d{1,5}\s|\$)([^\s"']{3,200})
    | \b(?:mysql\w*|mariadb|sshpass|(?:docker|az)\ login|mongo\w*|sqlcmd|7z|unzip)\b[^\n]{0,160}?
      \s-[pP]\ ?(?!\d{2,5}\s|-)(\S{4,200})
    | \bredis-cli\b[^\n]{0,160}?\s-a\ (\S{4,200})
    | --(?:[a-z]{1,20}-)?(?:pass(?:word|phrase)?|token|secret|api-key)\ (?!-)(\S{4,200})
    | (?:[Bb]earer|[Aa]uthorization["']?:\ ?["']?(?:Basic|Token|Bot))\ ([\w.~+/=-]{12,})
    | (?:[Cc]ookie:\ |[?&;](?:sig|signature|key|code)=)([^\s&"']{16,400})
    | (?:IDENTIFIED\ BY|identified\ by)\ '([^'\n]{1,200})'
    | <[Pp]assword>([^<\n]{1,200})</
    """,
    re.VERBOSE,
)
# The end of a variable's name, and what is assigned to it.
_ASSIGNED = re.compile(
    r"(?:pass(?:word|wd|phrase)|secret|token|(?:[_.-]|api|access|account|private)key"
    r"|[_.-](?:pass|pwd?|auth|pin|salt))(?:_\w{1,12})?[\"'\]]{0,2} {0,8}(?:=>|:=|[:=]) {0,8}"
    r"(?:\"([^\"\n]{3,200})\"|'([^'\n]{3,200})'|(?![$<{%])([^\s\"',;()\[]{4,200})(?![^\s\"',;)]))",
    re.I,
)
_LOCKS = (
    r"door|gate|alarm|safe|garage|(?:pad|bike )?lock(?:er|box)?|key ?(?:pad|safe|box)|entry|buzzer"
    r"|building|unlock|get in(?:to)?|disarm|voicemail"
)
# What follows a `password` is one, whatever it looks like. After the others it must look the part.
_NAME = re.compile(
    r"(?<![a-z\d])(?:(?P<password>pass(?:word|wd|wrd|phrase|code)s?|pasword|passw|pw"
    r"|(?:api|secret|access|private|licen[cs]e|ssh|encryption|product|openai|aws|stripe|recovery"
    r"|activation|network|wpa2?)[ _-]?key"
    r"|(?:api|access|auth|bearer|refresh|github|bot|my)[ _-]token|(?:client|app|jwt)[ _-]secret"
    r"|(?:seed|recovery|mnemonic|backup|secret)[ _-](?:phrase|words?|codes)"
    r"|wi-?fi (?:key|pass|code)"
    r"|maiden name|memorable (?:word|information)|(?:security|secret) (?:question )?answer"
    r"|security question(?=\??:)|answer to (?:my|the) (?:\w+ )?security question"
    r"|contraseña|passwort|mot de passe|senha|пароль|密码|密碼|パスワード|暗証番号|비밀번호)"
    r"|(?P<login>log(?:ged)?[ -]?(?:in|on)s?|sign[ -]?in|cred(?:ential)?s|user(?:name)?(?=:| is)"
    r"|pwd|pass(?=:| is| [a-z]+\d)|wi-?fi|tokens?|secret|key(?=:| is)|totp)"
    r"|(?P<code>pin|puk|cv[vc]2?|otp|(?:security|access|backup|recovery|2fa|verification|one-time"
    rf"|authenticator|sms|login) code|(?:{_LOCKS})(?:'s)? (?:code|combination|combo)"
    rf"|(?:code|combination|combo)(?= [^.\n]{{0,40}}?\b(?:{_LOCKS})\b)|key ?(?:pad|safe)|lock ?box"
    rf"|(?:{_LOCKS})(?=(?: (?:at|to|on|for) [^.\n]{{1,25}}?)?(?::| is)"
    r" [#*]?\d{4,6}(?![\w:]| ?(?:[a-z]+s|mm|sq\w*|feet)\b))"
    r"|atm (?:number|code)|padlock|(?:safe|door|gate|lock|phone) (?:opens|unlocks)|disarm|punch in)"
    r"|(?P<number>passport|ssn|social(?: security| insurance)?|national (?:insurance|id\w*)|iban"
    r"|(?:ni|nhs|sin|id|identity|identification|tax|tax file|account|acct|routing|card|medicare"
    r"|licen[cs]e|insurance|policy|member|pps|visa|permit|green card)(?: card)? ?(?:number|no\b|#)"
    r"|(?:tax|member|taxpayer) id|driv(?:er['’]?s|ing) licen[cs]e|(?:id|credit|debit) card"
    r"|sort code|(?:bank|checking|savings|current) account|routing|aadhaa?r|my (?:sin|pan|id|card)"
    r"|(?:account|acct)(?=:? \d)|green card|my [\w-]{2,12}[ -]id|(?:emirates|state|student) id"
    r"|a-number|nino|utr|tfn|itin|ein|bsn|cpf|dni|nie|pesel|nric|personnummer))(?![a-z])",
    re.I,
)
_GIVES = re.compile(
    r"(?: (?:for|to|on|at|of|number|code)\b[^\n:=,]{0,50}?)?[\"']?"
    r"(?: ?[:=：是为は]| [-–] |['’]s | (?:is|was|are|to|as|es|ist|est)\b:?)"
    r"\s{0,4}(?:(?:now|still|just|set to) )?(?P<value>[^\n]{1,200}?)"
    r"(?=[.!?,;。](?:\s|$)|\n|$|(?<=[^\n]{200}))",
    re.I,
)
# What follows "my password is" when no password does.
_REMARK = re.compile(
    r"(?:not|no|too|a|an|the|my|in|on|at|be|so|very|really|being|weak|strong|wrong|long|short|missing"
    r"|expired|invalid|incorrect|required|stored|saved|broken|slow|working|failing|hard|easy|all"
    r"|always|never|something|different|unique|kept|written|hashed|encrypted|\w+ing|safe|secure"
    r"|reset|changed|leaked|stolen|due|about|what|how|i|it|get|make|use|keep|log|str|string)"
    r"\b(?: |$)",
    re.I,
)
_MIXED = r"\w+[!@#$%^&*]+\w\S*"
_VALUES = {
    "password": re.compile(
        r"(?<!\S)(?:[\"'“`]\S{4,}[\"'”`]|\d{4,}\b|(?=\S{0,60}\d)(?=\S{0,60}[^\W\d])\S{5,}"
        rf"|{_MIXED})"
    ),
    "login": re.compile(
        r"(?<![^\s/:])(?!\S{0,80}(?:\.[a-z]{2,4}\b|/))(?:(?=\S{0,60}\d)"
        rf"(?:(?=\S{{0,60}}(?:[a-z]{{4}}|[!#$%&*]))[^\s,]{{7,}}|[\w-]{{16,}})|{_MIXED})"
    ),
    "code": re.compile(r"(?<![\w$£€.])[#*]?[A-Z]?\d(?:[ -]?\d){2,11}[A-Z#*]?(?![\w%]|[.,]\d)"),
    "number": re.compile(
        r"(?<![\w$£€.,])(?:[A-Z]{1,2} )?(?=(?:[A-Za-z ./-]{0,6}\d){4})[A-Za-z]{0,6}-?\d[A-Za-z\d]*"
        r"(?:[ ./-][A-Z]{0,3}\d[A-Z\d]*){0,7}(?:[ -][A-D]\b)?"
    ),
}
_NOT_A_SECRET = re.compile(
    r" (?:manager|reset|page|form|field|screen|policy|flow|hash|down|media|limit|count|budget)",
    re.I,
)
# A year after "in" or "since", a date, or a quantity.
_FIGURE = re.compile(
    r"(?:(?<=in )|(?<=since )|(?<=from )|(?<=until )|(?<=the )|(?<=[ylhr] )(?<!number ))"
    r"(?:19|20)\d\d\b(?![ -]?\d)|\d{4}-\d\d-\d\d\b|\d\d?[./]\d\d?[./](?:19|20)\d\d\b"
    r"|\d+ ?(?:dollars|euros|pounds|lines|times|users|words|points|[kmg]b|ms)\b"
)
_STOP = re.compile(r"(?<!:)\n|(?<![Nn]o)[.!?]\s+(?![Ii]t['’ s]|\d)")
_SHORTEST_NUMBER = 6
# A megabyte takes a second, and each stage asks again. No text is kept, since it may be erased.
_LONG, _MOST_KEPT = 20_000, 64
_in_long_texts: dict[bytes, list[Bounds]] = {}


def secret_spans(text: str) -> list[Bounds]:
    if len(text) < _LONG:
        return _spans(text)
    key = hashlib.sha256(text.encode(errors="surrogatepass")).digest()
    if (spans := _in_long_texts.get(key)) is None:
        if len(_in_long_texts) >= _MOST_KEPT:
            _in_long_texts.clear()
        spans = _in_long_texts[key] = _spans(text)
    return list(spans)


def _spans(text: str) -> list[Bounds]:
    spans = [*private_spans(text), *formatted_secrets(text)]
    for pattern in (_IN_COMMAND, _ASSIGNED):
        found = ((match, match.lastindex or 0) for match in pattern.finditer(text))
        spans += [match.span(last) for match, last in found if not _REMARK.match(match[last])]
    for name in _NAME.finditer(text):
        if not _NOT_A_SECRET.match(text, name.end()):
            spans += _named(text, name)
    return spans


def _named(text: str, name: re.Match[str]) -> Iterator[Bounds]:
    """The values in the sentence that names a kind of secret."""
    kind, given = str(name.lastgroup), _GIVES.match(text, name.end())
    if kind == "password" and given and not _REMARK.match(given["value"]):
        yield given.span("value")
    start, end = max(name.start() - 60, 0), name.end() + 120
    start = max((stop.end() for stop in _STOP.finditer(text, start, name.start())), default=start)
    if stop := _STOP.search(text, name.end() + 2, end):
        end = stop.start()
    for value in _VALUES[kind].finditer(text, start, end + 200):
        at, words = value.start(), value[0]
        if at >= end or (at <= name.start() < value.end()):
            continue
        direct = at == name.end() + 1 or (given is not None and given.start("value") == at)
        short = kind == "number" and len(words) < _SHORTEST_NUMBER
        if not short and (direct or not _FIGURE.match(text, at)):
            yield value.span()


def blank(text: str, spans: list[tuple[int, int]]) -> str:
    """The text with these spans masked. Every other character keeps its offset."""
    return overwritten(text, spans, MASK)


def without_secrets(text: str) -> str:
    return blank(text, secret_spans(text))


def shown(masked: str) -> str:
    """Masked text for display, with no hint of how long each hidden part is."""
    return re.sub(f"{MASK}{{3,}}", "[hidden]", masked) if MASK in masked else masked
