"""The user's own chat model. Every provider speaks OpenAI's protocol, so one client serves."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

import httpx2
import openai

from stilltrue.config import PROVIDERS, ChatModel, is_loopback
from stilltrue.errors import BadAnswerError, ChatModelError, TooLongError

Turns = Sequence[Mapping[str, Any]]

# A reasoning model would spend the whole of a short allowance on thought, and answer nothing.
_WITHOUT_THINKING: dict[str, dict[str, Any]] = {
    "ollama": {"reasoning_effort": "none"},
    "llamacpp": {"chat_template_kwargs": {"enable_thinking": False}},
}
_ALWAYS_THINKS = "gpt-oss"  # it can only be asked to think less
_ROOM_TO_THINK = 3000
_RETRY_TEMPERATURE = 0.5
_UNFINISHED = ("length", "content_filter", "error")
_REFUSALS = {
    401: "refused the key",
    402: "has no credit left",
    403: "refused the key or the request",
    404: "does not know that model or path",
    429: "is rate-limited",
}
# OpenAI sends this as a 429, and Anthropic as a 400.
_NO_CREDIT = ("insufficient_quota", "credit balance")
_LONGEST_WAIT = 24 * 3600


class TimedOutError(ChatModelError):
    """No answer came in time. The provider may charge for the call all the same."""


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    prompt_tokens: int
    completion_tokens: int
    cut_off: bool
    lost_its_start: bool  # the server silently dropped part of the prompt


def estimated_tokens(turns: Turns) -> int:
    """Errs high for English, and is about right for other scripts."""
    return sum(math.ceil(len(str(turn["content"]).encode()) / 3) + 8 for turn in turns)


class Chat:
    def __init__(self, model: ChatModel) -> None:
        self.model = model
        self._who = f"{model.model} at {urlsplit(model.base_url).netloc}"
        self._takes_schema = True
        self._thinks = model.provider not in _WITHOUT_THINKING
        self._thinking = _WITHOUT_THINKING.get(model.provider)
        if not self._thinks and _ALWAYS_THINKS in model.name.lower():
            self._thinks, self._thinking = True, {"reasoning_effort": "low"}
        self._not_before = 0.0
        self._client = _client_for(model)

    def allowance(self, turns: Turns, answer_tokens: int, again: bool = False) -> int:
        """The most tokens that an answer of this length may cost."""
        room = self.model.tokens - estimated_tokens(turns)
        if room < answer_tokens:
            raise self._too_long()
        return min(answer_tokens + _ROOM_TO_THINK * (again or self._thinks), room)

    def complete(
        self,
        turns: Turns,
        answer_tokens: int,
        schema: Mapping[str, Any] | None = None,
        again: bool = False,
    ) -> Completion:
        """`again` follows a bad answer, which the very same request would only bring back."""
        limit = "max_completion_tokens" if self.model.provider == "openai" else "max_tokens"
        options: dict[str, Any] = {limit: self.allowance(turns, answer_tokens, again)}
        if not PROVIDERS[self.model.provider].key_variable:  # hosted reasoning models refuse it
            options["temperature"] = _RETRY_TEMPERATURE * again
        with self._translated():
            reply = self._create(turns, options, schema)
        # OpenRouter and LM Studio send some errors under HTTP 200.
        if error := getattr(reply, "error", None):
            code = error.get("code") if isinstance(error, dict) else None
            raise self._refusal(code if isinstance(code, int) else 400, str(error))
        estimate = estimated_tokens(turns)
        try:
            choice, usage = reply.choices[0], reply.usage
            whole = choice.message.content or ""
            if thought := _thought(choice.message):
                self._thinks = True  # whatever it was asked
                # LM Studio binds a reasoning model's thought to the schema, and leaves it there.
                if schema and not whole.strip() and thought.lstrip().startswith("{"):
                    whole = thought
            text = whole.rpartition("</think>")[2].strip()
            read = int((usage and usage.prompt_tokens) or estimate)
            written = int((usage and usage.completion_tokens) or len(whole) // 3)
        except (AttributeError, LookupError, TypeError, ValueError):
            raise BadAnswerError(f"{self._who} did not send a chat completion.") from None
        lost = self.model.provider == "ollama" and _was_cut(read, estimate)
        return Completion(text, read, written, choice.finish_reason in _UNFINISHED, lost)

    def stream(self, turns: Turns) -> Iterator[str]:
        messages: Any = turns
        said, ending = False, None
        with (
            self._translated(),
            self._client.chat.completions.create(
                model=self.model.name, messages=messages, stream=True
            ) as chunks,
        ):
            for choice in (choice for chunk in chunks for choice in chunk.choices or ()):
                ending = choice.finish_reason or ending
                if choice.delta and (piece := choice.delta.content):
                    said = True
                    yield piece
        if not said or ending in (None, "error"):
            raise BadAnswerError(f"{self._who} {'broke off' if said else 'said nothing'}.")

    def _create(
        self, turns: Turns, options: dict[str, Any], schema: Mapping[str, Any] | None
    ) -> Any:
        request: dict[str, Any] = {"model": self.model.name, "messages": turns, **options}
        request["extra_body"] = self._thinking
        if schema and self._takes_schema:
            wanted: Any = {"name": "answer", "schema": schema, "strict": True}
            try:
                return self._client.chat.completions.create(
                    **request, response_format={"type": "json_schema", "json_schema": wanted}
                )
            except openai.BadRequestError as error:
                if _is_overflow(error.status_code, error.message) or _lacks_credit(error.message):
                    raise
        reply = self._client.chat.completions.create(**request)
        self._takes_schema = self._takes_schema and not schema  # the prompt states the format too
        return reply

    @contextmanager
    def _translated(self) -> Iterator[None]:
        if (wait := self._not_before - time.monotonic()) > 0:
            raise self._waiting(f"{self._who} is busy.", wait)
        try:
            yield
        except (openai.APITimeoutError, httpx2.TimeoutException):
            raise TimedOutError(f"{self._who} timed out after {self.model.timeout:g} s.") from None
        except (openai.APIConnectionError, httpx2.RequestError):
            raise ChatModelError(f"{self._who} cannot be reached.") from None
        except openai.APIStatusError as error:
            refusal = self._refusal(error.status_code, error.message)
            if (wait := _retry_after(error.response.headers.get("retry-after", ""))) > 0:
                self._not_before = time.monotonic() + wait
                refusal = self._waiting(str(refusal), wait)
            raise refusal from None
        except (openai.OpenAIError, ValueError):
            raise BadAnswerError(f"{self._who} sent an error or a broken reply.") from None

    def _refusal(self, status: int, message: str) -> ChatModelError:
        """A server's own message is left out: it may quote the key or the prompt."""
        if _is_overflow(status, message):
            return self._too_long()
        cause = _REFUSALS.get(402 if _lacks_credit(message) else status, "failed")
        return ChatModelError(f"{self._who} {cause} (HTTP {status}).")

    def _waiting(self, cause: str, seconds: float) -> ChatModelError:
        error = ChatModelError(f"{cause} It asks for a wait of {math.ceil(seconds):,} s.")
        error.retry_after = seconds
        return error

    def _too_long(self) -> TooLongError:
        return TooLongError(f"The prompt does not fit the window of {self._who}.")


def _client_for(model: ChatModel) -> openai.OpenAI:
    """Unless told otherwise, the library sends any server what the environment holds for OpenAI."""
    key = model.secret or "none"
    headers: dict[str, Any] = {"Authorization": f"Bearer {key}"}
    if model.base_url != PROVIDERS["openai"].url:
        headers |= dict.fromkeys(("OpenAI-Organization", "OpenAI-Project"), openai.omit)
    # Words meant for this machine must not leave it through HTTP_PROXY, nor any by a redirect.
    local = is_loopback(model.base_url)
    return openai.OpenAI(
        base_url=model.base_url,
        api_key=key,
        default_headers=headers,
        http_client=httpx2.Client(trust_env=not local, follow_redirects=False),
        timeout=model.timeout,
        max_retries=0,  # the queue retries, where the user can see it
    )


def _thought(message: Any) -> str:
    return str(getattr(message, "reasoning_content", "") or getattr(message, "reasoning", "") or "")


def _retry_after(header: str) -> float:
    """It is seconds or a date. Zero if it is neither."""
    with suppress(ValueError, OverflowError):
        if header.replace(".", "", 1).isdecimal():
            return min(float(header), _LONGEST_WAIT)
        return min(parsedate_to_datetime(header).timestamp() - time.time(), _LONGEST_WAIT)
    return 0


def _lacks_credit(message: str) -> bool:
    return any(words in message.lower() for words in _NO_CREDIT)


def _is_overflow(status: int, message: str) -> bool:
    words = message.lower()
    return status == 413 or (status == 400 and ("context" in words or "too long" in words))


def _was_cut(read: int, estimate: int) -> bool:
    """Ollama keeps half a window of a prompt that overflows: 2,050 tokens where it holds 4,096."""
    half_a_window = read >= 1024 and read % 1024 <= 4
    # Otherwise, no tokenizer makes fewer than a third as many tokens as the estimate.
    return estimate > read * (1.9 if half_a_window else 3)
