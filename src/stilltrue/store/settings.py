"""What the user has switched on: a pause, excluded topics, and the ids that are theirs."""

from stilltrue.store.account import Account


class Settings:
    def __init__(self, account: Account) -> None:
        self._account = account

    def values(self, name: str) -> set[str]:
        sql = "SELECT value FROM settings WHERE owner = ? AND name = ?"
        return {value for (value,) in self._account.rows(sql, name)}

    def holds(self, name: str, value: str) -> bool:
        sql = "SELECT 1 FROM settings WHERE owner = ? AND name = ? AND value = ?"
        return bool(self._account.rows(sql, name, value))

    @property
    def paused(self) -> bool:
        return bool(self.values("pause"))

    def switch(self, on: bool, name: str, value: str = "") -> None:
        insert = "INSERT INTO settings (owner, name, value) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        delete = "DELETE FROM settings WHERE owner = ? AND name = ? AND value = ?"
        with self._account.writing():
            self._account.rows(insert if on else delete, name, value)
