"""Ways in which people really type, applied to clean examples."""

import random
import re

from stilltrue.text.plain import cased, plain

_NUMBER = re.compile(r"\b\d+\b")


def misspelt(word: str) -> str:
    if len(word) < 5 or not word.isalpha():
        return word
    at = random.randrange(1, len(word) - 1)
    swapped = word[:at] + word[at + 1] + word[at] + word[at + 2 :]
    return random.choice([swapped, word[:at] + word[at + 1 :]])


def careless(text: str) -> str:
    text = re.sub(r"[,.;!?'’](?!\d)", "", text)
    return " ".join(misspelt(w) if random.random() < 0.04 else w for w in text.split(" "))


def typed(statement: str) -> str:
    return careless(plain(statement)) if random.random() < 0.15 else plain(statement)


def with_emoji(text: str) -> str:
    """Most are unknown to a tokenizer, and a model that never met one takes it for a paste."""
    words = text.split(" ")
    emoji = chr(random.randrange(0x1F400, 0x1F650)) * random.randint(1, 2)
    words.insert(random.randint(max(len(words) - 8, 1), len(words)), emoji)
    return " ".join(words)


def with_names(statement: str) -> str:
    """Capitals mark a name, and help a model to know it. Some people never type one."""
    return typed(statement) if random.random() < 0.2 else cased(statement)


def renumbered(statement: str) -> str | None:
    """The same statement with one number changed, if it has any."""
    numbers = list(_NUMBER.finditer(statement))
    if not numbers:
        return None
    number = random.choice(numbers)
    changed = int(number[0]) + random.randint(1, max(2, min(int(number[0]) // 4, 9)))
    return f"{statement[: number.start()]}{changed}{statement[number.end() :]}"
