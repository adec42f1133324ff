"""People whom a client tells apart each have their own memory, unless the user claims the id."""

import logging
from contextlib import suppress
from dataclasses import replace

from stilltrue.errors import NotFoundError, StoreError
from stilltrue.records import Scope
from stilltrue.records.upkeep import Person
from stilltrue.store import Store

_log = logging.getLogger("stilltrue")
_SEEN, _MINE, _OTHER = "person", "person is user", "person is other"


def scope_of(store: Store, scope: Scope, id: str) -> Scope:
    """Where the words go of someone who comes through this user's door under that id."""
    if id == scope.user:
        return scope
    with suppress(StoreError):  # then the id is not known to be the user's, and the chat goes on
        if store.settings.holds(_MINE, id):
            return scope
        if not store.settings.holds(_SEEN, id):
            store.settings.switch(True, _SEEN, id)
            _log.warning("A new person has a memory of their own. If it is you: stilltrue people")
    user = _user_for(scope, id)
    return replace(scope, user=user, grant=scope.grant and replace(scope.grant, user=user))


def listed(store: Store) -> list[Person]:
    mine, others = store.settings.values(_MINE), store.settings.values(_OTHER)
    return [
        Person(id, "mine" if id in mine else "other" if id in others else "new")
        for id in sorted(store.settings.values(_SEEN))
    ]


def claim(store: Store, id: str, mine: bool) -> None:
    if not store.settings.holds(_SEEN, id):
        raise NotFoundError(f"No client has sent the id {id[:60]!r}.")
    with store.writing():
        store.settings.switch(mine, _MINE, id)
        store.settings.switch(not mine, _OTHER, id)


def _user_for(scope: Scope, id: str) -> str:
    """One user's token must not reach another user by giving their name as an id."""
    return f"{scope.user}/guest:{id}" if scope.grant else id
