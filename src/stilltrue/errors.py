"""Every error that stilltrue raises on purpose."""


class StilltrueError(Exception):
    """The base of them all."""


class InputError(StilltrueError, ValueError):
    """An argument or a file cannot be used. Nothing was stored from it."""


class NotFoundError(StilltrueError, LookupError):
    """This user has nothing by that id in this space."""


class StoreError(StilltrueError):
    """The store cannot be opened, read or written."""


class ModelError(StilltrueError):
    """A local model cannot be fetched or loaded."""
