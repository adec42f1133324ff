"""Settings from the environment and the config file. The environment wins."""

import os
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from platformdirs import user_config_path, user_data_path

from stilltrue.errors import InputError


class Provider(NamedTuple):
    url: str
    window: int
    key_variable: str | None = None


PROVIDERS = {
    "ollama": Provider("http://127.0.0.1:11434/v1", 4096),
    "llamacpp": Provider("http://127.0.0.1:8080/v1", 4096),
    "lmstudio": Provider("http://127.0.0.1:1234/v1", 4096),
    "openai": Provider("https://api.openai.com/v1", 32_000, "OPENAI_API_KEY"),
    "openrouter": Provider("https://openrouter.ai/api/v1", 8000, "OPENROUTER_API_KEY"),
    "anthropic": Provider("https://api.anthropic.com/v1", 32_000, "ANTHROPIC_API_KEY"),
}
_SETTINGS = {
    "llm": {"model": str, "url": str, "window": int, "daily_tokens": int, "timeout": int},
    "proxy": {"upstream": str, "budget": int},
}


@dataclass(frozen=True, slots=True)
class ChatModel:
    """The user's own chat model. `model` is a provider and a name, such as "ollama/llama3.2"."""

    model: str
    url: str | None = None
    key: str | None = field(default=None, repr=False)
    window: int | None = None
    daily_tokens: int = 1_000_000
    timeout: float = 120

    def __post_init__(self) -> None:
        if not isinstance(self.model, str) or self.provider not in PROVIDERS or not self.name:
            raise InputError(
                'Name the chat model as provider/name, such as "ollama/llama3.2". '
                f"The providers are {', '.join(PROVIDERS)}."
            )
        checked_url(self.base_url)
        numbers = self.tokens, self.daily_tokens, self.timeout
        if not all(isinstance(number, int | float) for number in numbers) or not (
            self.tokens >= 1024 and self.daily_tokens >= 0 and self.timeout > 0
        ):
            raise InputError(
                "A chat model needs a `window` of 1024 or more, a `timeout` above zero, and "
                "`daily_tokens` of zero or more."
            )
        if not re.fullmatch(r"[!-~]*", self.secret or ""):
            raise InputError("The chat model's key has a space or a character that no key has.")

    @property
    def provider(self) -> str:
        return self.model.partition("/")[0]

    @property
    def name(self) -> str:
        return self.model.partition("/")[2]

    @property
    def base_url(self) -> str:
        return (self.url or PROVIDERS[self.provider].url).rstrip("/")

    @property
    def tokens(self) -> int:
        """The size of its window."""
        return PROVIDERS[self.provider].window if self.window is None else self.window

    @property
    def secret(self) -> str | None:
        """A provider's own variable is sent only to that provider's own address."""
        provider = PROVIDERS[self.provider]
        own = provider.key_variable if self.base_url == provider.url else None
        given = os.environ.get("STILLTRUE_LLM_KEY") if self.key is None else self.key
        key = given or (own and os.environ.get(own))
        return key.strip() if key else None


def checked_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or "@" in parts.netloc or re.search(r"[?#\s]", url) or not url.isprintable():
        raise InputError(
            "A model's URL must look like http://127.0.0.1:11434/v1, with no key or password in it."
        )
    return url.rstrip("/")


def is_loopback(url: str) -> bool:
    """Such a server is never reached through a proxy that the environment names."""
    return urlsplit(url).hostname in ("127.0.0.1", "::1", "localhost")


def store_location(store: str | os.PathLike[str] | None) -> Path | str:
    """A SQLite file's full path, or a PostgreSQL URL."""
    if store is None and not (store := os.environ.get("STILLTRUE_STORE")):
        store = user_data_path("stilltrue") / "memory.db"
    if isinstance(store, str) and store.startswith(("postgresql://", "postgres://")):
        return store
    # The value is left out of the message: a database URL may hold a password.
    refused = InputError("The store must be the path of a SQLite file, or a postgresql:// URL.")
    if not isinstance(store, str | os.PathLike) or store in ("", ":memory:"):
        raise refused
    if (
        "\0" in str(store)
        or "://" in str(store)
        or str(store).startswith(("postgresql:", "postgres:"))
    ):
        raise refused
    return Path(os.path.expanduser(store)).resolve()  # noqa: PTH111 - "~x" may be no user


def config_path() -> Path:
    given = os.environ.get("STILLTRUE_CONFIG")
    return Path(given).expanduser() if given else user_config_path("stilltrue") / "config.toml"


def settings(section: str) -> dict[str, Any]:
    path, kinds = config_path(), _SETTINGS[section]
    try:
        sections = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    for name, table in sections.items():
        if name not in _SETTINGS or not isinstance(table, dict):
            raise InputError(f"{path}: `{name}` is not a section. Use [llm] or [proxy].")
    found: dict[str, Any] = sections.get(section, {})
    for name, value in found.items():
        if name not in kinds:
            hint = "Keys belong in STILLTRUE_LLM_KEY. " * ("key" in name)
            raise InputError(f"{path}: {hint}[{section}] takes {', '.join(kinds)}, not `{name}`.")
        if type(value) is not kinds[name]:
            raise InputError(f"{path}: `{name}` must be of type {kinds[name].__name__}.")
    for name, kind in kinds.items():
        variable = f"STILLTRUE_{section}_{name}".upper().removesuffix("_MODEL")
        if value := os.environ.get(variable):
            try:
                found[name] = kind(value)
            except ValueError:
                raise InputError(f"{variable} must be a whole number.") from None
    return found


def chat_model(llm: "ChatModel | str | bool | None") -> ChatModel | None:
    """None is whatever is configured, and False is no model."""
    if llm is False or isinstance(llm, ChatModel):
        return llm or None
    if llm is not None and not isinstance(llm, str):
        raise InputError('`llm` must be a name such as "ollama/llama3.2", a ChatModel, or False.')
    found = settings("llm")
    if llm is not None:
        if found.get("model", llm).partition("/")[0] != llm.partition("/")[0]:
            found = {name: found[name] for name in ("daily_tokens", "timeout") if name in found}
            found["key"] = ""  # STILLTRUE_LLM_KEY, like the url, is the configured provider's
        found["model"] = llm
    return ChatModel(**found) if found.get("model", "none") != "none" else None
