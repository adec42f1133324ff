"""Work out what an erasure takes with it, and show that before it is done."""

from collections.abc import Iterator
from dataclasses import replace

from stilltrue import arguments as check
from stilltrue.errors import InputError, NotFoundError
from stilltrue.policy.view import View
from stilltrue.records import BUILT_IN, Episode, Span
from stilltrue.records.upkeep import Erasure
from stilltrue.store import erasure
from stilltrue.store.erasure import Plan
from stilltrue.text.secrets import shown, without_secrets


def erase(view: View, id: str | None, conversation: str | None, user: str | None) -> None:
    erasure.finish(view.store.db, patient=True)
    with view.store.working():
        with view.reading(episodes=False):
            plan = _plan(view, id, conversation, user)
            plan.withheld += _ended_repeats(view, plan)
        erasure.carry_out(view.store, plan, view.now)


def preview(view: View, id: str | None, conversation: str | None, user: str | None) -> Erasure:
    with view.reading(episodes=False):
        plan, cache = _plan(view, id, conversation, user), view.cache
        spaces = {id: cache.space_of(id) or view.scope.space for id in plan.facts}
        seen = (id for id in spaces if user is not None or view.scope.sees(spaces[id]))
        facts = (cache.fact(id, spaces[id], view.now) for id in seen)
        stated = sorted((f for f in facts if f and not f.implied_by), key=lambda f: f.said_at)
        gone, redacted = map(view.store.episodes.by_id, (plan.episodes, plan.redactions))
    elsewhere = [each for each in redacted.values() if view.scope.sees(each.space)]
    return Erasure(_for_display(list(gone.values())), tuple(stated), _for_display(elsewhere))


def _plan(view: View, id: str | None, conversation: str | None, user: str | None) -> Plan:
    store, space = view.store, view.scope.space
    if sum(target is not None for target in (id, conversation, user)) != 1:
        raise InputError("Name one thing to erase: an id, a conversation or a user.")
    if id is not None and (id := check.text(id, "An id")).startswith("e_"):
        episode = store.episodes.by_id([id]).get(id)
        if episode is None or not view.scope.sees(episode.space):
            raise NotFoundError(f"There is no episode {id[:40]!r}.")
        return erasure.plan(store, [id], [])
    if id is not None:
        if not view.cache.standing(id, space):
            raise NotFoundError(f"There is no fact {id[:40]!r}.")
        return erasure.plan(store, [], [id])
    name = None if conversation is None else check.label(conversation, "`conversation`") or ""
    if not (episodes := erasure.episodes_of(store, name, space)):
        raise NotFoundError(f"Nothing is stored for {str(conversation or user)[:80]!r}.")
    return erasure.plan(store, episodes, [])


def _ended_repeats(view: View, plan: Plan) -> Iterator[Span]:
    """A repeat elsewhere must not revive a fact, when what ended it cannot be found out again."""
    cache = view.cache
    staying = cache.stored.keys() - plan.facts
    for event in (e for id in plan.facts - plan.named for e in cache.log[id]):
        if event.code != "said_again" or event.episode in plan.episodes or not event.span:
            continue
        standing = cache.standing(event.fact, event.space)
        if not standing or standing.status == "current" or standing.merged_into:
            continue
        found_again = not standing.barred_by and all(
            each.actor == BUILT_IN and each.by_fact in staying for each in standing.challenges
        )
        if not found_again:
            yield event.span


def _for_display(episodes: list[Episode]) -> tuple[Episode, ...]:
    """In order, each with its opening words alone."""
    episodes.sort(key=lambda episode: (episode.at, episode.role != "user"))
    return tuple(
        replace(each, text=shown(without_secrets(each.text[:400])[:200])) for each in episodes
    )
