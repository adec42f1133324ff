"""Who may call which verb, and change which fact. The doors only say who is calling."""

import functools
import inspect
from collections.abc import Callable
from enum import Enum
from typing import Any, TypeVar

from stilltrue import arguments as check
from stilltrue.errors import AccessError, InputError
from stilltrue.policy.spaces import is_repository
from stilltrue.records import BUILT_IN, OWNER, Action, Fact, Scope

Facade = TypeVar("Facade", bound=type)


class Need(Enum):
    ANYONE = "Any token, or an agent."
    SPACE = "Any token."
    USER = "Needs a token for all of the user's spaces."
    STORE = "Needs the server's own token."


NEEDS = {
    verb: need
    for need, verbs in {
        Need.ANYONE: """check_ins close context now report restricted retract review scoped search
            settle warm why""",
        Need.SPACE: """add audit chats confirm conversation conversations correct effects facts
            for_person forecast inferences links lived lock merge reject remember transcript
            unlock""",
        Need.USER: """backlog claim consolidate decisions erase exclude export forgotten heal
            import_export include index pause people preview_erase rebuild reindex reread resume
            revert sleep spaces undo usage""",
        Need.STORE: "backup doctor grant granted grants move_to revoke users",
    }.items()
    for verb in verbs.split()
}


def allows(scope: Scope, verb: str) -> bool:
    need = NEEDS[verb]
    if scope.agent:
        return need is Need.ANYONE
    if need is Need.STORE:
        return scope.grant is None
    return need is not Need.USER or not scope.is_confined


def check_verb(scope: Scope, verb: str) -> None:
    if not allows(scope, verb):
        raise AccessError("Only the user can do this." if scope.agent else NEEDS[verb].value)


def guarded(facade: Facade) -> Facade:
    """Check the caller of each public verb. One that is not in NEEDS cannot be defined."""

    def checked(verb: Callable[..., Any]) -> Callable[..., Any]:
        if verb.__name__ not in NEEDS:
            raise TypeError(f"Say in policy/access.py who may call `{verb.__name__}`.")

        @functools.wraps(verb)
        def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            check_verb(self.scope, verb.__name__)
            return verb(self, *args, **kwargs)

        return call

    for name, verb in inspect.getmembers(facade, inspect.isfunction):
        if not name.startswith("_"):
            setattr(facade, name, checked(verb))
    return facade


def check_reach(scope: Scope) -> Scope:
    """The scope, if its token reaches its user and its space."""
    grant = scope.grant
    if grant and (scope.user != grant.user or (grant.spaces and scope.space not in grant.spaces)):
        raise AccessError("This token does not reach that user or space.")
    return scope


def check_grantable(spaces: list[str | None]) -> None:
    if None in spaces:
        raise InputError("A space must not be empty.")
    if any(map(is_repository, spaces)):
        raise InputError(
            "Personal facts leave a repository's space, so no token can be kept to it."
        )


def check_change(scope: Scope, space: str | None) -> None:
    """What is in no space is seen from all of them, so changing it would reach the others."""
    if scope.is_confined and space is None:
        raise AccessError("This token may read what is in no space, but not change it.")


def sees_metadata(scope: Scope) -> bool:
    """It is a program's own, and nothing in it is masked, so it is not put before a model."""
    return not scope.agent


def check_metadata(scope: Scope) -> None:
    if not sees_metadata(scope):
        raise AccessError("An agent is not shown metadata, and so cannot filter by it.")


def check_ending(fact: Fact, action: Action, actor: str) -> None:
    """Before a fact is retracted, or settled as no longer true."""
    if fact.locked:
        retracting = "The user has locked this fact, so it cannot be retracted."
        raise InputError(
            retracting if action == "quarantined" else "This fact is locked. Unlock it first."
        )
    if fact.critical and actor != OWNER:
        raise AccessError(
            "This fact matters for the user's safety, so only they can take it out of use. "
            "Ask them to do that on the web page, or with the `stilltrue` command."
        )


def actor(scope: Scope, claimed: str) -> str:
    """Whose name goes on a change. An agent cannot give another."""
    return scope.agent or (claimed if claimed == OWNER else agent_name(claimed))


def agent_name(name: str) -> str:
    name = " ".join(check.text(name, "An author", 80).split())
    if name.casefold() in ("", OWNER, BUILT_IN):
        raise InputError(f"An agent needs a name of its own, and cannot be called {name!r}.")
    return name
