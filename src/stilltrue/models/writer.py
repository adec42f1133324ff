"""Write the facts of an exchange as sentences that stand alone."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stilltrue.errors import ModelError
from stilltrue.models.adapter import Adapter
from stilltrue.models.cache import prepared
from stilltrue.models.encoder import threads, tokenizer_of
from stilltrue.models.tensors import Tensors
from stilltrue.text.grounding import as_typed
from stilltrue.text.plain import unaccented

NOTHING, BETWEEN = "none", " | "
LONGEST_PROMPT = 200  # tokens
_LONGEST_OUTPUT, _BATCH = 112, 32
_VERSION = 1
_WORD = re.compile(r"[^\W_]+")


class Writer:
    def __init__(self) -> None:
        self._adapter = adapter = Adapter("writer")
        self._tokenizer = tokenizer_of(adapter.base)
        self.joining = frozenset(adapter.setting("joining"))
        self._by_process: dict[int, Any] = {}
        self._translator()

    def _translator(self) -> Any:
        """Its worker thread does not survive a fork, and to call or free it then would hang."""
        if (process := os.getpid()) not in self._by_process:
            self._by_process[process] = prepared(
                self._adapter.base, self._adapter, (_VERSION,), self._build, _loaded, self._probe
            )
        return self._by_process[process]

    def write(self, prompts: Sequence[str], insist: bool = False) -> list[list[str]]:
        """The facts for each prompt. With `insist`, "none" is not an answer."""
        results = self._translator().translate_batch(
            [self._pieces(prompt) for prompt in prompts],
            max_batch_size=_BATCH,
            beam_size=1,
            max_decoding_length=_LONGEST_OUTPUT,
            suppress_sequences=[self._pieces(NOTHING)[:-1]] if insist else None,
            disable_unk=True,
        )
        return [
            self._facts(result.hypotheses[0], prompt)
            for result, prompt in zip(results, prompts, strict=True)
        ]

    def _facts(self, pieces: list[str], prompt: str) -> list[str]:
        text = self._tokenizer.decode([self._tokenizer.token_to_id(piece) or 0 for piece in pieces])
        # The model lacks many letters, so it reads and writes "Zoe" for "Zoë".
        typed = {unaccented(w).lower(): w for w in _WORD.findall(prompt) if not w.isascii()}
        text = _WORD.sub(lambda word: _respelt(word[0], typed), text)
        # It mends typos into words that it knows, and garbles names that it does not.
        text = _WORD.sub(lambda w: w[0] if self._knows(w[0]) else as_typed(w[0], prompt), text)
        facts = [fact.strip() for fact in text.split(BETWEEN.strip())]
        whole = facts[:-1] if len(pieces) >= _LONGEST_OUTPUT else facts
        return [fact for fact in dict.fromkeys(whole) if len(fact.split()) > 1]

    def _knows(self, word: str) -> bool:
        return word.islower() or not word.isalpha() or len(self._pieces(word)) <= 2

    def _pieces(self, text: str) -> list[str]:
        pieces: list[str] = self._tokenizer.encode(unaccented(text)).tokens
        return pieces[-LONGEST_PROMPT:]

    def _build(self, weights: Path, folder: Path) -> None:
        from stilltrue.models.t5 import write_model

        tensors = Tensors(weights, self._adapter.path)
        write_model(folder, self._adapter.base.config(), tensors, self._tokenizer)

    def _probe(self, translator: Any) -> list[float]:
        pair = ([self._pieces(text)] for text in ("User: i keep bees", "Seven green doors."))
        scores: list[float] = translator.score_batch(*pair)[0].log_probs
        return scores


def _respelt(word: str, typed: dict[str, str]) -> str:
    original = typed.get(word.lower(), word)
    return original[0].upper() + original[1:] if word[0].isupper() else original


def _loaded(folder: Path) -> Any:
    import ctranslate2  # a cold `context` does without

    try:
        return ctranslate2.Translator(
            str(folder), compute_type="int8", intra_threads=threads() or os.cpu_count() or 1
        )
    except (RuntimeError, ValueError, MemoryError) as error:
        raise ModelError(f"Cannot load {folder}. Delete that folder. {error}") from error
