"""All SQL. One schema and one set of queries serve SQLite and PostgreSQL."""

import os
from pathlib import Path

from stilltrue.config import store_location
from stilltrue.errors import InputError
from stilltrue.store.account import Account
from stilltrue.store.copies import Copies
from stilltrue.store.database import Database
from stilltrue.store.episodes import Episodes
from stilltrue.store.facts import Facts
from stilltrue.store.inferences import Inferences
from stilltrue.store.notes import Notes
from stilltrue.store.queue import Queue
from stilltrue.store.requests import Requests
from stilltrue.store.revisions import Revisions
from stilltrue.store.settings import Settings
from stilltrue.store.sqlite import SQLite
from stilltrue.store.tallies import Tallies
from stilltrue.store.vectors import Vectors

Location = str | os.PathLike[str]


class Store(Account):
    """One user's part of a database. No query here can reach another's."""

    def __init__(self, db: Database, user: str) -> None:
        super().__init__(db, user)
        self.queue = Queue(self)
        self.episodes = Episodes(self)
        self.copies = Copies(self)
        self.requests = Requests(self)
        self.revisions = Revisions(self)
        self.facts = Facts(self)
        self.vectors = Vectors(self, self.queue)
        self.inferences = Inferences(self)
        self.notes = Notes(self)
        self.settings = Settings(self)
        self.tallies = Tallies(self)


def open_database(store: Location | None, create: bool = True) -> Database:
    """Without `create`, a store that was named must be there: its name may be mistyped."""
    location = store_location(store)
    if isinstance(location, Path):
        return SQLite(location, create or (store is None and not os.environ.get("STILLTRUE_STORE")))
    try:
        from stilltrue.store.postgres import Postgres
    except ImportError as error:
        raise InputError('PostgreSQL needs an extra: pip install ".[postgres]"') from error
    return Postgres(location, create)
