"""One user's episodes as arrays: who spoke, when, in which conversation, and with which words."""

from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stilltrue.records import ROLES, SITTING_GAP
from stilltrue.records.times import DATED_FROM, UNDATED
from stilltrue.state.passages import Passages
from stilltrue.state.said_turns import SaidTurns
from stilltrue.store import Store
from stilltrue.store.account import TICKS_A_SECOND, Mirror
from stilltrue.store.episode_features import FEATURES, HEARSAY, SECRETS, TESTIMONY, code_of
from stilltrue.store.matrix import Column, Mask, Rows
from stilltrue.text.secrets import secret_spans

USER, ASSISTANT = ROLES.index("user"), ROLES.index("assistant")
NONE = -1  # in place of a row
_LINKS = ("sitting", "previous", "next")
_MOST_CACHED_HOLDERS = 4_000_000


class EpisodeIndex(Mirror):
    def __init__(self, store: Store) -> None:
        self._store = store
        super().__init__(store)

    def _reset(self) -> None:
        self._withheld_seen = self._revisions_seen = self._copies_seen = 0
        self.replaced: dict[int, float] = {}  # when a later version replaced each of these rows
        self._columns = {name: Column(FEATURES[name]) for name in FEATURES.names or ()}
        self._columns |= {name: Column(np.int32) for name in _LINKS}
        self._latest: dict[int, int] = {}  # the last row of each conversation
        self._withheld: list[int] = []
        self.copies: list[int] = []  # rows whose words were stored again, as the user's own
        self._visible: dict[tuple[str | None, bool], Mask] = {}
        self._holders: dict[str, tuple[int, Rows]] = {}
        self._cached_holders = 0
        self.with_secrets: Rows = np.zeros(0, np.intp)
        self._secrets: dict[int, list[str]] = {}
        self.speakers: dict[int, str] = {}
        self.total_length, self.latest_at = 0.0, -np.inf
        self.passages = Passages(self._store, self._columns["seq"])
        self.said = SaidTurns(self._store, self._columns["seq"])

    def __len__(self) -> int:
        return len(self._columns["seq"])

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self._columns[column].values

    def _catch_up(self) -> None:
        if len(features := self._store.episodes.features(self._last_seq)):
            self._take(features)
            self._visible.clear()
        for seq, _, episode, start, _ in self._store.episodes.withheld(self._withheld_seen):
            if start is None:
                self._withheld += self.rows_of([episode]).tolist()
                self._visible.clear()
            self._withheld_seen = seq
        for revision in self._store.revisions.after(self._revisions_seen):
            for row in self.rows_of([revision.episode_seq]).tolist():
                self.replaced[row] = revision.at / TICKS_A_SECOND
                if revision.action != "superseded":
                    del self.replaced[row]
            self._visible.clear()
            self._revisions_seen = revision.seq
        if copies := self._store.copies.after(self._copies_seen):
            self.copies += self.rows_of([seq for _, seq in copies]).tolist()
            self._copies_seen = copies[-1][0]
            self._visible.clear()
        self.passages.catch_up()
        self.said.catch_up()

    @property
    def _last_seq(self) -> int:
        return int(self["seq"][-1]) if len(self) else 0

    def _take(self, features: NDArray[Any]) -> None:
        first = len(self)
        for name in FEATURES.names or ():
            self._columns[name].extend(features[name])
        for name in _LINKS:
            self._columns[name].pad(len(self), NONE)
        self._link(first)
        if len(holding := np.flatnonzero(features["cues"] & SECRETS)):
            self.with_secrets = np.concatenate([self.with_secrets, first + holding])
        self.total_length += float(features["length"].sum(dtype=np.float64))
        self.latest_at = max(self.latest_at, float(features["at"].max()))
        named = features[features["speaker"] != 0]
        seqs = dict(zip(named["speaker"].tolist(), named["seq"].tolist(), strict=True))
        unknown = (seq for code, seq in seqs.items() if code not in self.speakers)
        for episode in self._store.episodes.by_seq(unknown).values():
            self.speakers[code_of(episode.speaker)] = str(episode.speaker)

    def _link(self, first: int) -> None:
        """Chain the new rows to the turns before them in their sittings."""
        conversation, sitting = self["conversation"], self["sitting"]
        known = (self._latest.get(code) for code in set(conversation[first:].tolist()))
        ends = np.array([row for row in known if row is not None], dtype=np.intp)
        rows = np.concatenate([ends, np.arange(first, len(self))])
        rows = rows[np.argsort(conversation[rows], kind="stable")]
        same = conversation[rows[1:]] == conversation[rows[:-1]]
        follows = same & (np.abs(np.diff(self["at"][rows])) <= SITTING_GAP.total_seconds())
        self["previous"][rows[1:][follows]] = rows[:-1][follows]
        self["next"][rows[:-1][follows]] = rows[1:][follows]
        opens = np.append(True, ~follows)
        sittings = np.where(rows < first, sitting[rows], rows)[opens]
        sitting[rows] = sittings[opens.cumsum() - 1]
        last = rows[np.append(~same, True)]
        self._latest.update(zip(conversation[last].tolist(), last.tolist(), strict=True))

    def rows_of(self, seqs: Any) -> Rows:
        """The rows of those of the episodes that are not erased."""
        if not len(self):
            return np.zeros(0, np.intp)
        rows = np.searchsorted(self["seq"], seqs).clip(max=len(self) - 1)
        found: Rows = rows[self["seq"][rows] == seqs]
        return found

    def open_to(self, space: str | None) -> Mask:
        """The messages that are in a space or in none, less those that are withheld."""
        found: Mask = (self["space"] == 0) | (self["space"] == code_of(space))
        found[self._withheld] = found[self.copies] = False
        return found

    def visible(self, space: str | None, spoken: bool = False) -> Mask:
        """What a space sees. `spoken` leaves out system prompts and tools. Do not change it."""
        if (space, spoken) not in self._visible:
            visible = self.visible_at(space, np.inf)
            if spoken:
                visible &= (self["role"] == USER) | (self["role"] == ASSISTANT)
            self._visible[space, spoken] = visible
        return self._visible[space, spoken]

    def visible_at(self, space: str | None, then: float) -> Mask:
        """With the words that a later version had not yet replaced by that time."""
        visible = self.open_to(space)
        # Reported words count only through the facts that passed: the rest may be planted.
        visible &= self["cues"] & HEARSAY == 0
        # An assistant's reply tends to repeat what it was asked not to remember.
        replies = self["next"][self._withheld]
        visible[replies[(replies != NONE) & (self["role"][replies] != USER)]] = False
        visible[[row for row, at in self.replaced.items() if at <= then]] = False
        return visible

    def beside(self, row: int, link: str) -> int:
        """The "previous" or "next" row, passing over what was edited away."""
        while (row := int(self[link][row])) in self.replaced:
            pass
        return row

    def between(self, since: datetime | None, before: datetime | None) -> Mask:
        """What was said from one time and before another. Undated words are in no range."""
        at = self["at"]
        if since is None and before is None:
            return np.ones(len(at), np.bool_)
        start, end = (
            since.timestamp() if since else -np.inf,
            before.timestamp() if before else np.inf,
        )
        dated = (at < UNDATED.timestamp()) | (at >= DATED_FROM.timestamp())
        found: Mask = dated & (at >= start) & (at < end)
        return found

    def around(self, seq: int, count: int, space: str | None) -> list[int]:
        """An episode's row, amid those that the space sees of the `count` on each side."""
        [own] = rows = self.rows_of([seq]).tolist()
        for link in ("previous", "next"):
            row = own
            for _ in range(count):
                if (row := self.beside(row, link)) == NONE:
                    break
                rows.append(row)
        return sorted(row for row in rows if row == own or self.visible(space)[row])

    def secrets_of(self, seq: int) -> list[str]:
        if seq not in self._secrets:
            text = self._store.episodes.by_seq([seq])[seq].text
            self._secrets[seq] = [text[start:end] for start, end in secret_spans(text)]
        return self._secrets[seq]

    def testimony(self) -> Mask:
        found: Mask = self["cues"] & TESTIMONY > 0
        return found

    def holds(self, rows: Rows, term: str) -> Mask:
        """Whether each of a few rows holds a term."""
        holding = np.zeros(len(self), np.bool_)
        holding[self.holders(term)] = True
        found: Mask = holding[rows]
        return found

    def holders(self, term: str) -> Rows:
        """The rows that hold a term. Only those added since it was last asked for are read."""
        seen, rows = self._holders.get(term) or (0, np.zeros(0, np.intp))
        if seen < self._last_seq:
            newer = self.rows_of(self._store.episodes.holders(term, seen))
            rows = np.concatenate([rows, newer])
            self._cached_holders += len(newer) + 20
            if self._cached_holders > _MOST_CACHED_HOLDERS:
                self._holders, self._cached_holders = {}, len(rows)
            self._holders[term] = self._last_seq, rows
        return rows
