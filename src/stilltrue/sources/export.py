"""Reading a whole export: check its files, then hand each record to the format that knows it."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path, PurePath
from typing import Any, Protocol

from stilltrue.errors import InputError
from stilltrue.sources import chatgpt, claude
from stilltrue.sources.conversation import Conversation, Skipped
from stilltrue.sources.fields import as_dict
from stilltrue.sources.files import File, find_files
from stilltrue.sources.stream import records


class Format(Protocol):
    """A module that reads one product's records. To add one, list it in FORMATS."""

    def recognises(self, record: dict[str, Any]) -> bool: ...

    def read(self, record: dict[str, Any]) -> Conversation | Skipped: ...


FORMATS: tuple[Format, ...] = (chatgpt, claude)
_PRODUCTS = "ChatGPT or Claude.ai"


@dataclass(slots=True)
class _Survey:
    """What a first pass over the files found."""

    usable: list[File] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    linked_zips: set[str] = field(default_factory=set)


def read_export(path: Path) -> Iterator[Conversation | Skipped]:
    """Each record of the ChatGPT or Claude.ai export at `path`: a JSON file, a zip or a folder.

    The export is read through once before anything is yielded, so an InputError comes first
    and a caller never stores half of a damaged one.
    """
    with ExitStack() as stack:
        survey = _survey(find_files(path, stack))
        if not survey.usable:
            raise InputError(_why_nothing(path, survey))
        yield from map(Skipped, survey.problems)
        for file in survey.usable:
            for position, record in enumerate(records(file), start=1):
                yield _read(as_dict(record), f"{file.name}, record {position}")


def _survey(files: Iterable[File]) -> _Survey:
    survey = _Survey()
    for file in files:
        try:
            _inspect(file, survey)
        except InputError as error:
            if file.essential:
                raise
            survey.problems.append(str(error))
    return survey


def _inspect(file: File, survey: _Survey) -> None:
    count, recognised = 0, False
    for record in records(file):
        count += 1
        recognised = recognised or _format(as_dict(record)) is not None
        if not recognised:
            survey.linked_zips |= claude.linked_zips(record)
    if recognised:
        survey.usable.append(file)
    elif fnmatch(PurePath(file.name).name, "manifest-*.json"):
        survey.linked_zips = survey.linked_zips or {"conversations-000.zip"}
    elif count and file.essential:
        survey.problems.append(f"{file.name} is not in a known format")


def _why_nothing(path: Path, survey: _Survey) -> str:
    if survey.linked_zips:
        return (
            f"{path} holds only the manifest of a Claude.ai export; download "
            f"{', '.join(sorted(survey.linked_zips))} from the links in it and import that"
        )
    return "; ".join([f"no {_PRODUCTS} conversations found in {path}", *survey.problems[:3]])


def _format(record: dict[str, Any]) -> Format | None:
    return next((reader for reader in FORMATS if reader.recognises(record)), None)


def _read(record: dict[str, Any], where: str) -> Conversation | Skipped:
    reader = _format(record)
    result = reader.read(record) if reader else Skipped(f"not a {_PRODUCTS} conversation")
    return Skipped(f"{where}: {result.reason}") if isinstance(result, Skipped) else result
