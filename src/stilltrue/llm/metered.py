"""Put a task to the user's chat model, within its cap, and keep count of what that costs."""

import json
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from stilltrue.errors import BadAnswerError, ChatModelError, TooLongError
from stilltrue.llm.client import Chat, Completion, TimedOutError, estimated_tokens
from stilltrue.llm.prompts import Prompt, Shape
from stilltrue.records import Clock
from stilltrue.store import Store


class MeteredLLM:
    def __init__(self, store: Store, chat: Chat, clock: Clock) -> None:
        self._store, self._chat, self._clock = store, chat, clock
        self.name = chat.model.model

    def ask(
        self, prompt: Prompt[Shape], data: dict[str, Any], sources: Sequence[str] = ()
    ) -> Shape:
        """With `sources`, the answer is kept until one is erased, and never paid for twice."""
        store, notes = self._store, self._store.notes
        key = store.digest(self.name, prompt.task, json.dumps(data))
        if sources and (kept := notes.get("answer", key)) is not None:
            return prompt.shape.model_validate(kept)
        generation, again = store.state().generation, bool(notes.get("bad answer", key))
        reply = self._call(prompt, data, again)
        try:
            answer = self._read(prompt, reply)
        except BadAnswerError:
            notes.put("bad answer", key, True, sources)
            raise
        with store.writing():
            notes.drop("bad answer", [key])
            if sources and store.state().generation == generation:  # else it may hold erased words
                notes.put("answer", key, answer.model_dump(), sources)
        return answer

    def _call(self, prompt: Prompt[Shape], data: dict[str, Any], again: bool) -> Completion:
        turns, schema = prompt.turns(data), prompt.shape.model_json_schema()
        most = estimated_tokens(turns), self._chat.allowance(turns, prompt.answer_tokens, again)
        self._keep_to_cap(sum(most))
        try:
            reply = self._chat.complete(turns, prompt.answer_tokens, schema, again)
        except TimedOutError:
            self._record(prompt.task, *most)
            raise
        self._record(prompt.task, reply.prompt_tokens, reply.completion_tokens)
        return reply

    def _read(self, prompt: Prompt[Shape], reply: Completion) -> Shape:
        if reply.lost_its_start:
            raise TooLongError(f"{self.name} read only part of the prompt. Check its `window`.")
        if reply.cut_off or not reply.text:
            fault = "was cut off" if reply.cut_off else "is empty"
            raise BadAnswerError(f"The answer to `{prompt.task}` {fault}.")
        return prompt.parse(reply.text)

    def _record(self, task: str, read: int, written: int) -> None:
        self._store.tallies.record_call(self._clock(), self.name, task, read, written)

    def _keep_to_cap(self, wanted: int) -> None:
        cap = self._chat.model.daily_tokens
        if self._store.tallies.tokens_since(self._clock() - timedelta(days=1)) + wanted > cap:
            raise ChatModelError(
                f"{self.name} has reached its cap of {cap:,} tokens in 24 hours (`daily_tokens`)."
            )
