"""Episodes that are out of use because the same words were stored again, as the user's own."""

from collections.abc import Iterable

from stilltrue.store.account import Account
from stilltrue.store.notes import Notes

_KIND = "first copy"  # a note by the copy's id, of the episodes that took its place


class Copies:
    def __init__(self, account: Account) -> None:
        self._account, self._notes = account, Notes(account)

    def add(self, copies: Iterable[str], replacements: Iterable[str]) -> None:
        replacements = list(replacements)
        for id in copies:
            self._notes.put(_KIND, id, sorted({*replacements, *(self._notes.get(_KIND, id) or ())}))

    def cited(self, ids: Iterable[str]) -> set[str]:
        sql = "SELECT episode FROM events WHERE owner = ? AND episode IN"
        return {id for (id,) in self._account.rows_among(sql, ids)}

    def after(self, seq: int) -> list[tuple[int, int]]:
        """The `seq` of each later note, and of its copy."""
        sql = """SELECT n.seq, e.seq FROM notes n JOIN episodes e ON e.owner = n.owner
                 AND e.id = n.id WHERE n.owner = ? AND n.kind = ? AND n.seq > ? ORDER BY n.seq"""
        return [(note, copy) for note, copy in self._account.rows(sql, _KIND, seq)]

    def of(self, episodes: set[str]) -> set[str]:
        """The first copies of any of these."""
        return {id for id, new in self._notes.all(_KIND).items() if not episodes.isdisjoint(new)}
