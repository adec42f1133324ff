"""Work out what an erasure takes with it, and show that before it is done."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import takewhile

from stilltrue import arguments as check
from stilltrue.errors import InputError, NotFoundError
from stilltrue.policy import echoes
from stilltrue.policy.hidden_words import echoes_of, sources_of
from stilltrue.policy.view import View
from stilltrue.records import BUILT_IN, CRITICAL, OWNER, Episode, Span
from stilltrue.records.lived import LIVED
from stilltrue.records.upkeep import Erasure
from stilltrue.store import erasure
from stilltrue.store.erasure import Plan
from stilltrue.store.facts import FactRow
from stilltrue.text.secrets import shown

_PREVIEWED = 200  # characters of each message


def erase(view: View, id: str | None, conversation: str | None, user: str | None) -> None:
    erasure.finish(view.store.db, patient=True)
    with view.store.working():
        with view.reading():
            plan = _plan(view, id, conversation, user)
            plan.withheld += _ended_repeats(view, plan)
        erasure.carry_out(view.store, plan, view.now)


def preview(view: View, id: str | None, conversation: str | None, user: str | None) -> Erasure:
    """All that goes is listed. Words that are hidden stay so."""
    with view.reading():
        plan, cache = _plan(view, id, conversation, user), view.cache

        def views(space: str | None) -> list[View]:
            seen = user is not None or view.scope.sees(space)
            return [view.within(space or view.scope.space)] * seen

        def listed(ids: Iterable[str]) -> tuple[Episode, ...]:
            found = view.store.episodes.by_id(ids).values()
            ordered = sorted(found, key=lambda each: (each.at, each.role != "user"))
            return tuple(_opening(v, each) for each in ordered for v in views(each.space))

        rows = sorted(
            (cache.stored[id] for id in plan.facts), key=lambda row: (row.said_at, row.seq)
        )
        facts = (v.affected(r.id) for r in rows if not r.implied_by for v in views(r.space))
        gone, redacted = listed(plan.episodes), listed(plan.redactions)
        unseen = len(plan.episodes) + len(plan.redactions) - len(gone) - len(redacted)
        return Erasure(gone, tuple(filter(None, facts)), redacted, unseen)


def _plan(view: View, id: str | None, conversation: str | None, user: str | None) -> Plan:
    store, space = view.store, view.scope.space
    if sum(target is not None for target in (id, conversation, user)) != 1:
        raise InputError("Name one thing to erase: an id, a conversation or a user.")
    if id is not None and (id := check.text(id, "An id")).startswith("e_"):
        episode = store.episodes.by_id([id]).get(id)
        if episode is None or not view.scope.sees(episode.space):
            raise NotFoundError(f"There is no episode {id[:40]!r}.")
        return _with_echoes(view, _derived(view, Plan({id}, set())), [episode])
    if id is not None:
        if not view.cache.standing(id, space):
            raise NotFoundError(f"There is no fact {id[:40]!r}.")
        return _with_echoes(view, _derived(view, Plan(set(), {id})), [])
    name = None if conversation is None else check.label(conversation, "`conversation`") or ""
    if not (episodes := erasure.episodes_of(store, name, space)):
        raise NotFoundError(f"Nothing is stored for {str(conversation or user)[:80]!r}.")
    plan = _derived(view, Plan(set(episodes), set()))
    return plan if conversation is None else _with_echoes(view, plan, [])


def _derived(view: View, plan: Plan) -> Plan:
    """Everything that was made from the words goes with them."""
    cache = view.cache
    stated = (
        e for episode in plan.episodes for id in cache.touched_by(episode) for e in cache.log[id]
    )
    plan.facts = {e.fact for e in stated if e.action == "stated" and e.episode in plan.episodes}
    events = (e for log in cache.log.values() for e in log) if plan.named else ()
    joins = [e for e in events if e.action == "merged" or e.code == "corrected"]
    # What was merged into a fact, or corrected into it, is an earlier wording of the same thing.
    while (
        earlier := {
            e.fact for e in joins if e.by_fact in plan.named and e.decision not in cache.undone
        }
        - plan.named
    ):
        plan.named |= earlier
    plan.named &= cache.stored.keys()
    for row in (cache.stored[id] for id in plan.named):
        said = (e for e in cache.log[row.id] if e.is_evidence and e.decision not in cache.undone)
        for span in filter(None, (e.span for e in said if row.was_said)):
            plan.redactions.setdefault(span.episode, []).append((span.start, span.end))
            plan.facts |= {other.id for other in _citing(view, span) if _tells(view, other, row)}
    plan.facts = (plan.facts | plan.named) & cache.stored.keys()
    plan.facts |= {guess for id in plan.facts for guess in cache.implications.get(id, ())}
    return plan


def _citing(view: View, span: Span) -> Iterator[FactRow]:
    for id in view.cache.stated_in(span.episode):
        own = (e for e in view.cache.log[id] if e.action == "stated" and e.episode == span.episode)
        if any(e.span_start < span.end and span.start < e.span_end for e in own):
            yield view.cache.stored[id]


def _tells(view: View, other: FactRow, erased: FactRow) -> bool:
    """Whether a fact from the same sentence gives the erased one away, or says something else."""
    mine, theirs = echoes.telling(erased.text), echoes.telling(other.text)
    if mine <= theirs or theirs <= mine:
        return True
    standing = view.cache.standing(other.id, other.space)
    if other.was_said and (other.critical >= CRITICAL or (standing and standing.locked)):
        return False
    pairs = zip(erased.text.split(), other.text.split(), strict=False)
    subject = " ".join(a for a, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    return bool(mine & theirs - echoes.telling(subject * (erased.subject != OWNER)))


def _with_echoes(view: View, plan: Plan, messages: list[Episode]) -> Plan:
    """Replies to the words go whole. Elsewhere, the sentences that repeat them go."""
    cache, episodes = view.cache, view.store.episodes
    # A first copy holds the same words, and the rest of its own are stored again.
    copies = view.store.copies.of({*plan.episodes, *plan.redactions})
    plan.episodes |= episodes.by_id(copies).keys() - view.store.copies.cited(copies)
    prompts = {*plan.episodes, *plan.redactions}
    repeated = {
        id
        for id in plan.facts - plan.named
        if any(e.code == "said_again" and e.episode not in prompts for e in cache.log[id])
    }  # these are learned again
    sources = sources_of(
        view, {id: "" for id in plan.facts - repeated if cache.stored[id].was_said}
    )
    sources += [s for each in messages for s in echoes.by_sentence(each.text, each, faint=False)]
    origins = [*messages, *episodes.by_id(plan.redactions).values()]
    origins = list({each.conversation or each.id: each for each in origins}.values())
    nearby = {each.id: each for origin in origins for each in episodes.alongside(origin)}
    for reply in filter(echoes.is_reply, nearby.values()):
        if (prompt := episodes.prompt_of(reply)) and prompt.id in prompts:
            plan.episodes.add(reply.id)
    rows = {row for s in sources if s.is_fact for t in s.terms for row in view.index.holders(t)}
    nearby |= {each.id: each for each in view.episodes(sorted(rows)).values()}
    going = {*plan.episodes, *plan.facts}
    finders = {
        s: echoes_of(view.within(s), sources, going) for s in {e.space for e in nearby.values()}
    }
    for id, episode in nearby.items():
        if id not in plan.episodes and episode.origin != LIVED:
            # "Forget that I take it" is withheld, and says it all again.
            finder = finders[episode.space]
            spans = finder.spans(episode, own_too=id in cache.withheld)
            plan.headings |= {id} if finder.heading(episode) else set()
            if spans or id in plan.headings:
                plan.redactions.setdefault(id, []).extend(spans)
    left = episodes.by_id(plan.redactions.keys() - plan.episodes)
    plan.redactions = {id: plan.redactions[id] for id in left}
    return plan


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


def _opening(view: View, episode: Episode) -> Episode:
    """A sealed message is withheld from every other reader, and is its owner's to recognise."""
    start = replace(episode, text=episode.text[: 2 * _PREVIEWED])
    sealed = episode.origin == LIVED
    start = replace(start, text=view.sealed(start)) if sealed else view.shown(start)
    return replace(start, text=shown(start.text[:_PREVIEWED]))
