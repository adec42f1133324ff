"""Write the facts of an exchange as sentences that stand alone."""

import os
import re
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from stilltrue.errors import ModelError
from stilltrue.models.adapter import Adapter
from stilltrue.models.cache import give_back_memory, prepared
from stilltrue.models.encoder import threads, tokenizer_of
from stilltrue.models.tensors import Tensors
from stilltrue.text.grounding import as_typed
from stilltrue.text.plain import unaccented

NOTHING, BETWEEN = "none", " | "
LONGEST_PROMPT = 200  # tokens
_LONGEST_OUTPUT, _BATCH, _WORDINGS = 112, 32, 5
_VERSION = 1
_WORD = re.compile(r"[^\W_]+")

Step = tuple[str, float]  # a word piece and its log probability


class Writer:
    def __init__(self) -> None:
        self._adapter = adapter = Adapter("writer")
        tokenizer = tokenizer_of(adapter.base)
        assert isinstance(tokenizer, Tokenizer)
        self._tokenizer = tokenizer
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

    def write(self, prompts: Sequence[str], insist: bool = False) -> list[dict[str, float]]:
        """The facts for each prompt, with the writer's surprise at each, in nats.

        With `insist`, "none" is not an answer.
        """
        steps: list[list[Step]] = [[] for _ in prompts]
        self._translate(
            prompts,
            insist,
            beam_size=1,
            return_scores=True,
            callback=lambda step: steps[step.batch_id].append((step.token, step.log_prob)),
        )
        return list(map(self._facts, steps, prompts))

    def rewrite(self, prompt: str, is_sound: Callable[[str], bool]) -> dict[str, float]:
        """The likeliest of a few other wordings whose facts are all sound, if there is one."""
        [result] = self._translate([prompt], True, beam_size=_WORDINGS, num_hypotheses=_WORDINGS)
        for pieces in result.hypotheses:
            if all(map(is_sound, self._facts([(piece, 0) for piece in pieces], prompt))):
                [scored] = self._translator().score_batch([self._pieces(prompt)], [pieces])
                return self._facts(list(zip(scored.tokens, scored.log_probs, strict=True)), prompt)
        return {}

    def _translate(self, prompts: Sequence[str], insist: bool, **options: Any) -> Any:
        results = self._translator().translate_batch(
            [self._pieces(prompt) for prompt in prompts],
            max_batch_size=_BATCH,
            max_decoding_length=_LONGEST_OUTPUT,
            suppress_sequences=[self._pieces(NOTHING)[:-1]] if insist else None,
            disable_unk=True,
            **options,
        )
        give_back_memory()  # a batch leaves 100 MB in its worker's heap
        return results

    def _facts(self, steps: list[Step], prompt: str) -> dict[str, float]:
        parts = groupby(steps, lambda step: BETWEEN.strip() in step[0])
        runs = [list(run) for is_between, run in parts if not is_between]
        found: dict[str, float] = {}
        for run in runs[:-1] if len(steps) >= _LONGEST_OUTPUT else runs:
            ids = [self._tokenizer.token_to_id(piece) or 0 for piece, _ in run]
            if len((text := self._as_typed(self._tokenizer.decode(ids), prompt)).split()) > 1:
                found.setdefault(text, max(-sum(log_prob for _, log_prob in run), 0))
        return found

    def _as_typed(self, text: str, prompt: str) -> str:
        # The model lacks many letters, so it reads and writes "Zoe" for "Zoë".
        typed = {unaccented(w).lower(): w for w in _WORD.findall(prompt) if not w.isascii()}
        text = _WORD.sub(lambda word: _respelt(word[0], typed), text.strip())
        # It mends typos into words that it knows, and garbles names that it does not.
        return _WORD.sub(lambda w: w[0] if self._knows(w[0]) else as_typed(w[0], prompt), text)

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
