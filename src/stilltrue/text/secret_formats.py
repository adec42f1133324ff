"""Secrets that show by their form alone: keys, cards, bank accounts and seed phrases.

Each library is imported only once a text holds something for it to check, as they are slow to load.
"""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from itertools import groupby

from stilltrue.records import Bounds

_SHAPES = re.compile(
    r"""
    -----BEGIN[A-Z ]*PRIVATE\ KEY[A-Z ]*-----.*?(?:-----END[A-Z ]*-----|\Z)
    | (?<![\w-])(?:
        (?:sk|pk|rk|gsk|hf|npm|pypi|gh[pousr]|github_pat|glpat|xox[a-z]|whsec|shpat|dop_v1)
        [-_](?=[\w-]{0,80}[\dA-Z])[\w-]{10,}
        | (?:AKIA|ASIA)[A-Z0-9]{12,} | AIza[\w-]{20,} | eyJ[\w-]{8,}\.[\w.-]{8,}
        | (?=[\w+]{0,40}\d)(?=[\w+]{0,40}[a-z])(?=[\w+]{0,40}[A-Z])[A-Za-z0-9+]{28,}=*
        | \d{3}-\d\d-\d{4}\b | (?:\d{4}[ -]){3}\d{3,4}\b | [3-6]\d{14,15}\b
        | [A-Z]{2}\ ?\d\d\ ?\d\d\ ?\d\d\ ?[A-D]\b
        | [A-Z][a-z]{3,15}\d{2,4}[!@\#$%&*](?!\w)
        | (?P<card>[2-6](?:[ .-]{0,3}\d){12,18}\b)
        | (?P<iban>[A-Za-z]{2}\d\d(?:[ -]?[A-Za-z\d]){11,30})
    )
    """,
    re.VERBOSE | re.DOTALL,
)
_LONG_TOKEN = re.compile(r"(?<![\w:./+=-])[\w:./+=-]{32,400}")
# Hashes and ids are common, and no vendor's key looks like one.
_HAS_KEY = re.compile(r"(?=.*[g-zA-Z:])(?=.*[\w-]{22})(?:\D*\d){4}")
_VENDORS = (
    "artifactory.ArtifactoryDetector", "azure_storage_key.AzureStorageKeyDetector",
    "discord.DiscordBotTokenDetector", "gitlab_token.GitLabTokenDetector",
    "mailchimp.MailchimpDetector", "sendgrid.SendGridDetector", "slack.SlackDetector",
    "square_oauth.SquareOAuthDetector", "telegram_token.TelegramBotTokenDetector",
    "twilio.TwilioKeyDetector",
)  # fmt: skip
_SEED_WORDS = 12
_WORD_RUN = re.compile(
    rf"\b(?:(?!(?:the|and|for|with|was|are|not)\b)[a-z]{{3,8}}\b[\s,\d.)]{{0,8}}){{{_SEED_WORDS},}}+",
    re.IGNORECASE,
)


def formatted_secrets(text: str) -> Iterator[Bounds]:
    for match in _SHAPES.finditer(text):
        if length := _checked(match[0], match.lastgroup) if match.lastgroup else len(match[0]):
            yield match.start(), match.start() + length
    for token in _LONG_TOKEN.finditer(text):
        if _HAS_KEY.match(token[0]) and any(key.search(token[0]) for key in _key_formats()):
            yield token.span()
    for run in _WORD_RUN.finditer(text):
        words = re.finditer(r"[a-z]+", run[0].lower())
        for listed, group in groupby(words, lambda word: word[0] in _seed_words()):
            if listed and len(phrase := list(group)) >= _SEED_WORDS:
                yield run.start() + phrase[0].start(), run.start() + phrase[-1].end()


def _checked(number: str, kind: str) -> int:
    """The length of the part whose check digits hold. An expiry date or a word may follow it."""
    from stdnum import iban, luhn

    for end in reversed([group.end() for group in re.finditer(r"\w+", number)]):
        compact = "".join(filter(str.isalnum, number[:end]))
        if len(compact) >= 13 and (luhn if kind == "card" else iban).is_valid(compact):
            return end
    return 0


@cache
def _key_formats() -> list[re.Pattern[str]]:
    """Only the patterns are used. The library is never asked to try a key at its vendor."""
    names = (name.split(".") for name in _VENDORS)
    found = (getattr(import_module(f"detect_secrets.plugins.{a}"), b) for a, b in names)
    return [pattern for detector in found for pattern in detector.denylist]


@cache
def _seed_words() -> frozenset[str]:
    from mnemonic import Mnemonic

    return frozenset(Mnemonic("english").wordlist)
