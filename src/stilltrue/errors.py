"""Every error that stilltrue raises on purpose."""


class StilltrueError(Exception):
    """The base of every error that stilltrue raises on purpose."""


class InputError(StilltrueError, ValueError):
    """An argument or a file cannot be used."""


class NotFoundError(StilltrueError, LookupError):
    """This user has nothing by that id in this space."""


class StoreError(StilltrueError):
    """The store cannot be opened, read or written."""


class ModelError(StilltrueError):
    """A local model cannot be fetched or loaded."""


class ChatModelError(StilltrueError):
    """The user's own chat model cannot be reached, refuses, or is over its cap."""

    retry_after: float = 0  # the seconds for which it asked to be left alone


class BadAnswerError(ChatModelError):
    """The chat model answered, but with something empty, malformed or cut off."""


class TooLongError(BadAnswerError):
    """The prompt does not fit the chat model's window."""


class NothingSaidError(InputError):
    """A conversation that is to be imported has no message from a person or an assistant yet."""


class AccessError(InputError):
    """The token or the agent that is acting may not do this."""
