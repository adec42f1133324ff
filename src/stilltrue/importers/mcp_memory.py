"""The MCP memory server's file: entities with their observations, and relations between them."""

from collections.abc import Iterable, Iterator
from typing import Any

from stilltrue.importers.conversation import Result, Row, Skipped, collect
from stilltrue.importers.fields import as_list, as_text
from stilltrue.importers.reported import fact, with_subject

_LONGEST_NAME = 200  # a name is repeated in each of its facts


def recognises_row(record: dict[str, Any]) -> bool:
    return "entityType" in record or "relationType" in record


def read_rows(rows: Iterable[Row]) -> Iterator[Result]:
    turns = []
    for place, row in rows:
        statements = _observations(row) if row.get("type") == "entity" else _relation(row)
        turns += [fact("mcp-memory", statement) for statement in statements]
        if not statements and row.get("type") != "_aim":  # a fork's marker line
            yield Skipped(f"{place} is not an entity or a relation")
    yield collect("mcp-memory", "graph", turns)


def _observations(entity: dict[str, Any]) -> list[str]:
    if not (name := _name(entity.get("name"))):
        return []
    texts = [as_text(text).strip() for text in as_list(entity.get("observations"))]
    kind = _name(entity.get("entityType"))
    statements = [
        text if text.startswith(f"{name} ") else with_subject(name, text) or f"{name}: {text}"
        for text in filter(None, texts)
    ]
    return statements or ([f"{name}: {kind}"] if kind else [])


def _relation(row: dict[str, Any]) -> list[str]:
    parts = [_name(row.get(key)) for key in ("from", "relationType", "to")]
    return [" ".join(parts)] if all(parts) else []


def _name(value: object) -> str:
    # The server's suggested prompt has the model call the person this.
    name = "User" if value == "default_user" else as_text(value)
    return name[:_LONGEST_NAME].replace("_", " ").strip()
