"""Tell what an import replaces: the passages and messages that its files no longer hold."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from datetime import datetime

from stilltrue import arguments as check
from stilltrue.importers.conversation import Conversation, Place, digest
from stilltrue.records.times import is_dated
from stilltrue.store import Store
from stilltrue.store.account import ticks, time_of
from stilltrue.store.revisions import Revised
from stilltrue.text.secrets import MASK
from stilltrue.text.terms import terms

_DOCUMENT, _WORDINGS = "document", "wordings"  # kinds of note, which hold ids and keyed hashes
_AKIN = 0.2  # the share of its words that a file keeps, unless another has taken its path
_REWORDED = 0.5  # the share of their words that two passages have in common
_MOST_NAMESAKES, _MOST_COMPARED = 20, 300


class Versions:
    """For one import. Pass it each record before that is stored, and then call `settle`."""

    def __init__(self, store: Store, space: str | None, now: datetime) -> None:
        self._store, self._now = store, now
        self._changes = _Changes(store, space)
        self._chats, self._documents = _Chats(self._changes), _Documents(self._changes)

    def take(self, record: Conversation) -> Conversation:
        """The record, with a new id for each message that was edited where it stands."""
        if record.edited_at:
            record = self._chats.with_edits(record, ticks(record.edited_at))
        if record.place:
            self._documents.take(record, record.place)
        elif record.is_whole:
            self._chats.take(record)
        return record

    def settle(self) -> None:
        with self._store.writing():
            before = self._store.revisions.standing()
            self._changes.status = after = dict(before)
            self._documents.settle()
            self._chats.settle()
            new = {id: to for id, to in after.items() if to != before.get(id, "restored")}
            self._store.revisions.add(new, self._now)


class _Changes:
    def __init__(self, store: Store, space: str | None) -> None:
        self.store, self.space = store, space
        self.status: dict[str, Revised] = {}

    def stored(self, given: Iterable[str]) -> set[str]:
        return set(self.store.episodes.imported_as(self.space, given).values())

    def is_gone(self, episode: str) -> bool:
        return self.status.get(episode) == "superseded"

    def mark(self, episodes: Iterable[str], action: Revised) -> None:
        for id in episodes:
            if action != "doubted" or not self.is_gone(id):
                self.status[id] = action


def _given_ids(record: Conversation) -> list[str]:
    """All by which a store may hold its words."""
    others = (id for _, ids in (*record.replaces, *record.same_words) for id in ids)
    return [*(each["id"] for each in record.messages), *others]


class _Chats:
    def __init__(self, changes: _Changes) -> None:
        self._changes, self._store = changes, changes.store
        self._last_before = self._store.episodes.last_seq()
        self._branches: dict[str, tuple[int, list[str]]] = {}  # with their last message's time
        # When each chat was last changed, and each edited message's ids, the present one last.
        self._wordings: dict[str, tuple[int, dict[str, list[str]]]] = {}
        self._edited: list[str] = []

    def take(self, record: Conversation) -> None:
        end = max((ticks(each["at"]) for each in record.messages if each["at"]), default=0)
        if record.id not in self._branches or self._branches[record.id][0] <= end:
            self._branches[record.id] = end, _given_ids(record)

    def with_edits(self, record: Conversation, edited_at: int) -> Conversation:
        episodes, space = self._store.episodes, self._changes.space
        key = self._store.digest(space, record.id)
        seen, wordings = self._wordings.get(key) or self._store.notes.get(_WORDINGS, key) or (0, {})
        self._wordings[key] = max(seen, edited_at), wordings
        ids = episodes.imported_as(space, (each["id"] for each in record.messages))
        firsts = episodes.by_id(ids.values()) if edited_at >= seen else {}  # else an older export
        messages = []
        for fields in record.messages:
            given = fields["id"]
            known = wordings.get(given, [given])
            if first := firsts.get(ids.get(given, "")):
                text = check.text(fields["content"], "A message")
                id = given if text == first.text else f"{given}:{digest(text)}"
                if id != known[-1] and self._is_untouched(known):
                    wordings[given] = known = [*(each for each in known if each != id), id]
                    self._edited.append(id)
            messages.append(fields | {"id": known[-1]})
        return replace(record, messages=tuple(messages))

    def _is_untouched(self, given: list[str]) -> bool:
        """What the user has erased or withheld must not come back as an edit."""
        ids, episodes = self._changes.stored(given), self._store.episodes
        whole = sum(MASK not in each.text for each in episodes.by_id(ids).values()) == len(ids)
        return whole and not episodes.any_withheld(ids)

    def settle(self) -> None:
        changes = self._changes
        changes.mark(changes.stored(self._edited), "restored")
        for key, (seen, wordings) in self._wordings.items():
            earlier = (id for known in wordings.values() for id in known[:-1])
            changes.mark(changes.stored(earlier), "superseded")
            self._store.notes.put(_WORDINGS, key, [seen, wordings])
        branches = {name: changes.stored(given) for name, (_, given) in self._branches.items()}
        holders = Counter(id for branch in branches.values() for id in branch)  # forks share some
        for name, branch in branches.items():
            self._choose_branch(name, branch, holders)

    def _choose_branch(self, name: str, branch: set[str], holders: Counter[str]) -> None:
        """Of this export's branch and the stored one, the user kept that which goes on later."""
        changes, end = self._changes, self._branches[name][0]
        stored = self._store.episodes.outline(changes.space, name)
        others = [id for id in stored if id not in branch and not changes.is_gone(id)]
        fresh = [id for id in branch & stored.keys() if stored[id][0] > self._last_before]
        other_end = max(
            (stored[id][1] for id in others if is_dated(time_of(stored[id][1]))), default=0
        )
        if others and (end < other_end or (end == other_end and not fresh)):
            changes.mark((id for id in fresh if holders[id] == 1), "superseded")
        elif others or fresh:
            changes.mark((id for id in others if not holders[id]), "superseded")
            changes.mark(branch, "restored")


@dataclass(frozen=True, slots=True)
class _Copy:
    """A document as it was last imported from one place."""

    name: str  # a keyed hash
    modified: float | None  # None for passages of which no place was noted
    episodes: list[str]


class _Documents:
    """A name alone proves nothing: many folders have a `notes.md`."""

    def __init__(self, changes: _Changes) -> None:
        self._changes, self._store = changes, changes.store
        self._taken: dict[str, tuple[str, float, list[str]]] = {}  # by a keyed hash of the path
        self._copies: dict[str, _Copy] = {}
        self._holders: Counter[str] = Counter()
        self._read: dict[str, tuple[datetime, frozenset[str]]] = {}

    def take(self, record: Conversation, place: Place) -> None:
        key = self._store.digest(self._changes.space, place.path)
        self._taken[key] = record.id, place.modified, _given_ids(record)

    def settle(self) -> None:
        if not self._taken:
            return
        store, changes = self._store, self._changes
        before = {key: _Copy(**body) for key, body in store.notes.all(_DOCUMENT).items()}
        self._copies = before | {
            key: _Copy(store.digest(changes.space, name), modified, sorted(changes.stored(given)))
            for key, (name, modified, given) in self._taken.items()
        }
        self._holders = Counter(id for copy in self._copies.values() for id in copy.episodes)
        noted = {id for copy in before.values() for id in copy.episodes} | self._holders.keys()
        # Files that come in together all stand, and are not compared.
        elsewhere: dict[str, list[str]] = defaultdict(list)
        for key in sorted(
            before.keys() - self._taken.keys(), key=lambda k: before[k].modified or 0
        ):
            elsewhere[before[key].name].append(key)
        unplaced = {
            name: [id for id in store.episodes.outline(changes.space, name) if id not in noted]
            for name in {name for name, *_ in self._taken.values()}
        }
        for key, (name, *_) in self._taken.items():
            if (new := self._copies[key]) != before.get(key):
                store.notes.put(_DOCUMENT, key, asdict(new))
                self._compare(new, before.get(key), elsewhere[new.name][-_MOST_NAMESAKES:])
                self._doubt_reworded(_Copy(new.name, None, unplaced[name]), new)

    def _compare(self, new: _Copy, own: _Copy | None, namesakes: list[str]) -> None:
        # An older copy from another place overturns nothing, and brings nothing back.
        later = [
            key for key in namesakes if (self._copies[key].modified or 0) > (new.modified or 0)
        ]
        if own or not later:
            self._changes.mark(new.episodes, "restored")
        if own and set(own.episodes) - set(new.episodes):
            was, now = self._words(own), self._words(new)
            akin = len(was & now) >= _AKIN * min(len(was), len(now))
            self._retire(own, new, "superseded" if akin else "doubted")
        for key in namesakes:
            other = self._copies[key]
            old, latest = (new, other) if key in later else (other, new)
            shared = len(set(old.episodes) & set(latest.episodes))
            if 2 * shared < max(len(old.episodes), len(latest.episodes)):
                self._doubt_reworded(old, latest)
            else:
                self._holders.subtract(old.episodes)
                self._retire(old, latest, "superseded")
                self._holders.update(old.episodes)

    def _retire(self, old: _Copy, new: _Copy, action: Revised) -> None:
        """Less what another document holds, and the days that a journal has rolled past."""
        first = self._first_day(new)
        dropped = self._passages(id for id in old.episodes if not self._holders[id])
        stale = (
            id for id, (at, _) in dropped.items() if not is_dated(at) or (first and first <= at)
        )
        self._changes.mark(stale, action)

    def _doubt_reworded(self, old: _Copy, new: _Copy) -> None:
        dropped = sorted(set(old.episodes) - set(new.episodes))[:_MOST_COMPARED]
        added = sorted(set(new.episodes) - set(old.episodes))[:_MOST_COMPARED] if dropped else []
        rivals = self._passages(added).values()
        for id, (at, words) in self._passages(dropped).items():
            same_day = (
                other for day, other in rivals if day == at or not (is_dated(day) or is_dated(at))
            )
            if any(
                2 * len(words & other) >= _REWORDED * (len(words) + len(other)) > 0
                for other in same_day
            ):
                self._changes.mark([id], "doubted")

    def _first_day(self, copy: _Copy) -> datetime | None:
        return min(
            (at for at, _ in self._passages(copy.episodes).values() if is_dated(at)), default=None
        )

    def _passages(self, ids: Iterable[str]) -> dict[str, tuple[datetime, frozenset[str]]]:
        """The time and the words of each that is not erased."""
        ids = list(ids)
        unread = self._store.episodes.by_id(id for id in ids if id not in self._read)
        self._read |= {id: (each.at, frozenset(terms(each.text))) for id, each in unread.items()}
        return {id: self._read[id] for id in ids if id in self._read}

    def _words(self, copy: _Copy) -> set[str]:
        return {word for _, words in self._passages(copy.episodes).values() for word in words}
