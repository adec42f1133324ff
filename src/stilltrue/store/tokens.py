"""The server's per-user tokens. Only their hashes are kept."""

import hashlib
import json
import secrets
from collections.abc import Sequence
from datetime import datetime

from stilltrue.records import Grant
from stilltrue.store.account import ticks, time_of
from stilltrue.store.database import Database, Row

_ID_LENGTH = 12


def new_token() -> str:
    return f"st_{secrets.token_urlsafe(32)}"


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _grant(row: Row) -> Grant:
    digest, user, spaces, at = row
    return Grant(digest[:_ID_LENGTH], user, tuple(json.loads(spaces)), time_of(at))


def issue(db: Database, user: str, spaces: Sequence[str], now: datetime) -> str:
    token = new_token()
    with db.transaction():
        values = _digest(token), user, json.dumps(list(spaces)), ticks(now)
        db.rows("INSERT INTO tokens VALUES (?, ?, ?, ?)", *values)
    return token


def find(db: Database, token: str) -> Grant | None:
    rows = db.rows("SELECT * FROM tokens WHERE digest = ?", _digest(token))
    return _grant(rows[0]) if rows else None


def listed(db: Database, user: str) -> list[Grant]:
    return [_grant(row) for row in db.rows("SELECT * FROM tokens WHERE name = ? ORDER BY at", user)]


def revoke(db: Database, user: str, id: str) -> bool:
    sql = (
        f"DELETE FROM tokens WHERE name = ? AND substr(digest, 1, {_ID_LENGTH}) = ? RETURNING name"
    )
    with db.transaction():
        return bool(db.rows(sql, user, id))


def copy(source: Database, target: Database) -> None:
    with target.transaction():
        sql = "INSERT INTO tokens VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
        target.each(sql, source.rows("SELECT * FROM tokens"))
