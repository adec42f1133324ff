"""Bring the layer into line with the log, the user's decisions and the recorded wordings."""

from collections import Counter
from collections.abc import Sequence

from stilltrue.policy.view import View
from stilltrue.records import OWNER
from stilltrue.records.sleep import Slept
from stilltrue.sleep import corrections, sittings
from stilltrue.sleep.decisions import Rejections, is_strand_of
from stilltrue.sleep.evidence import Unit, known_facts
from stilltrue.sleep.themes import Themes
from stilltrue.sleep.wording import worded
from stilltrue.store.inferences import WHOLE, Entry

RULES = "2"  # change it with any rule of derivation, so that every unit is made again
_UNITS_AT_ONCE = 200  # so that no other writer waits long


def derive(view: View) -> Slept:
    """Hold the sleep lock. It calls no chat model."""
    while (slept := _Derivation(view).run()) is None:
        pass  # an erasure or a decision came in between, and what was read may be gone
    return slept


class _Derivation:
    def __init__(self, view: View) -> None:
        self._view, self._store, self._inferences = view, view.store, view.store.inferences
        self._counts: Counter[str] = Counter()

    def run(self) -> Slept | None:
        view, store, inferences = self._view, self._store, self._inferences
        with store.reading():
            self._generation, self._verdicts = store.state().generation, inferences.verdicts()
            unread, excluded = inferences.unread(), sorted(store.settings.values("exclude"))
            whole = store.digest(
                RULES, repr((self._generation, inferences.log_ends(), unread, excluded))
            )
            if inferences.inputs(WHOLE).get(WHOLE) == whole:
                return Slept()
            with view.reading():
                known, ids = known_facts(view), inferences.episode_ids()
                read = view.index.testimony()
                withheld = store.episodes.seqs(
                    filter(None, [*view.cache.withheld, *view.cache.replaced])
                ).values()
                read[view.index.rows_of([*unread, *withheld])] = False
                units = [*sittings.units(view, known, ids, read)]
                units += corrections.units(view, ids, read)
                self._rejections = Rejections(self._verdicts, view.cache)
                themes = Themes(store, known, view.cache)
        self._confirmed = {each.id for each in self._verdicts if each.action == "confirmed"}
        if not self._update([*units, *themes.units()]):
            return None
        inferences.mark({WHOLE: whole})
        return Slept(self._counts["added"], self._counts["changed"], self._counts["removed"])

    def _update(self, units: list[Unit]) -> bool:
        store, before = self._store, self._inferences.inputs()
        before.pop(WHOLE, None)
        due = []
        for unit in units:
            name = store.digest(*unit.name)
            inputs = store.digest(RULES, repr(unit.inputs), self._rejections.identity)
            if before.pop(name, None) != inputs:
                due.append((name, inputs, unit))
        made = {name: self._made(name, unit) for name, _, unit in due}
        marks = {name: inputs for name, inputs, _ in due}
        names = [*before, *made]
        for start in range(0, len(names), _UNITS_AT_ONCE):
            batch = names[start : start + _UNITS_AT_ONCE]
            with store.writing():
                now = store.state().generation, self._inferences.verdicts()
                if now != (self._generation, self._verdicts):
                    return False
                self._replace(batch, [each for name in batch for each in made.get(name, ())])
                self._inferences.unmark(batch)
                self._inferences.mark({name: marks[name] for name in batch if name in marks})
        return True

    def _made(self, name: str, unit: Unit) -> list[Entry]:
        made = [
            each._replace(unit=name, confirmed_by=self._confirmer(each)) for each in unit.make()
        ]
        barred = {each for each in made if self._rejections.bar(each)}
        return [
            worded(self._store, each)
            for each in made
            if each not in barred and not any(is_strand_of(each, group) for group in barred)
        ]

    def _confirmer(self, entry: Entry) -> str | None:
        return OWNER if entry.id in self._confirmed else entry.confirmed_by

    def _replace(self, units: Sequence[str], entries: list[Entry]) -> None:
        old = {each.id: each for each in self._inferences.of_units(units)}
        fresh = [each for each in entries if old.get(each.id) != each]
        gone = old.keys() - {each.id for each in entries}
        self._inferences.remove([*gone, *(each.id for each in fresh)])
        self._inferences.add(fresh)
        self._counts.update("changed" if each.id in old else "added" for each in fresh)
        self._counts["removed"] += len(gone)
