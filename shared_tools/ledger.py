"""A small SQLite ledger: a read, a write that can be undone, its undo, and a write that cannot."""

import os
from decimal import Decimal
from typing import Annotated

from langchain_core.tools import BaseTool, ToolException, tool
from pydantic import Field

from shared_tools._database import Database, compact

_TABLES = (
    "CREATE TABLE accounts (key TEXT PRIMARY KEY, name TEXT NOT NULL,"
    " cents INTEGER NOT NULL CHECK (cents >= 0))",
    "CREATE TABLE transfers (id INTEGER PRIMARY KEY, source TEXT NOT NULL, target TEXT NOT NULL,"
    " cents INTEGER NOT NULL, undone INTEGER NOT NULL DEFAULT 0)",
    "CREATE TABLE payouts (id INTEGER PRIMARY KEY, source TEXT NOT NULL, payee TEXT NOT NULL,"
    " cents INTEGER NOT NULL)",
)
_MAX_AMOUNT = 10**12
_ACCOUNTS_IN_A_HINT = 20

_Name = Annotated[str, Field(min_length=1, max_length=100)]
_Amount = Annotated[float, Field(gt=0, le=_MAX_AMOUNT)]


class Ledger:
    """Accounts in a SQLite file, made if it is missing. Safe across threads and processes.

    Amounts are exact to two decimal places, no balance goes below zero, and account names
    match in any case.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._db = Database(path, "ledger", b"LDGR", *_TABLES)

    def open_account(self, name: str, balance: float = 0) -> None:
        """Add an account. This is set-up: no tool lets a model do it."""
        if not 0 < len(name.strip()) <= 100:
            raise ValueError("an account's name must have 1 to 100 characters")
        try:
            with self._db.transaction():
                row = (_key(name), name.strip(), _cents(balance))
                added = self._db.execute("INSERT OR IGNORE INTO accounts VALUES (?, ?, ?)", row)
        except ToolException as error:
            raise ValueError(str(error)) from None
        if not added.rowcount:
            raise ValueError(f"the account {name!r} already exists")

    def balances(self) -> dict[str, float]:
        """Every account's balance."""
        with self._db.transaction():
            rows = self._db.execute("SELECT name, cents FROM accounts ORDER BY key")
            return {name: _amount(cents) for name, cents in rows}

    def payouts(self) -> list[tuple[str, str, float]]:
        """The account, payee and amount of every payment out, oldest first."""
        with self._db.transaction():
            rows = self._db.execute(
                "SELECT name, payee, payouts.cents FROM payouts"
                " JOIN accounts ON key = source ORDER BY id"
            )
            return [(name, payee, _amount(cents)) for name, payee, cents in rows]

    def close(self) -> None:
        self._db.close()

    def tools(self) -> list[BaseTool]:
        """`balance`, `transfer`, `undo_transfer` and `pay_out`, each marked with its effect."""

        @tool
        def balance(account: _Name) -> str:
            """Get an account's balance."""
            with self._db.transaction():
                return str(_amount(self._balance(account)))

        @tool
        def transfer(source: _Name, target: _Name, amount: _Amount) -> str:
            """Move money between two accounts."""
            if _key(source) == _key(target):
                raise ToolException("source and target must be different accounts.")
            cents = _cents(amount)
            with self._db.transaction():
                balances = self._move(source, target, cents)
                added = self._db.execute(
                    "INSERT INTO transfers (source, target, cents) VALUES (?, ?, ?)",
                    (_key(source), _key(target), cents),
                )
            return compact({"transfer_id": added.lastrowid, "balances": balances})

        @tool
        def undo_transfer(transfer_id: Annotated[int, Field(ge=1, le=10**12)]) -> str:
            """Reverse a transfer."""
            with self._db.transaction():
                row = self._db.execute(
                    "SELECT source, target, cents, undone FROM transfers WHERE id = ?",
                    (transfer_id,),
                ).fetchone()
                if row is None:
                    raise ToolException(f"There is no transfer {transfer_id}.")
                source, target, cents, undone = row
                if undone:
                    raise ToolException(f"Transfer {transfer_id} is already undone.")
                balances = self._move(target, source, cents)
                self._db.execute("UPDATE transfers SET undone = 1 WHERE id = ?", (transfer_id,))
            return compact({"undone": transfer_id, "balances": balances})

        @tool
        def pay_out(account: _Name, payee: _Name, amount: _Amount) -> str:
            """Pay someone outside the ledger, which cannot be undone."""
            cents = _cents(amount)
            with self._db.transaction():
                left = self._add(account, -cents)
                self._db.execute(
                    "INSERT INTO payouts (source, payee, cents) VALUES (?, ?, ?)",
                    (_key(account), payee, cents),
                )
            return compact({"paid": _amount(cents), "payee": payee, "balances": {account: left}})

        balance.metadata = {"effect": "read"}
        transfer.metadata = {"effect": "write", "undo": "undo_transfer"}
        undo_transfer.metadata = {"effect": "write"}
        pay_out.metadata = {"effect": "irreversible"}
        return [balance, transfer, undo_transfer, pay_out]

    def _balance(self, account: str) -> int:
        row = self._db.execute("SELECT cents FROM accounts WHERE key = ?", (_key(account),))
        for (cents,) in row.fetchall():
            return int(cents)
        known = self._db.execute("SELECT name FROM accounts LIMIT ?", (_ACCOUNTS_IN_A_HINT,))
        names = ", ".join(name for (name,) in known)
        hint = f"Accounts include: {names}." if names else "The ledger has no accounts."
        raise ToolException(f"There is no account {account!r}. {hint}")

    def _add(self, account: str, cents: int) -> float:
        held = self._balance(account)
        if held + cents < 0:
            raise ToolException(f"{account} holds only {_amount(held)}. Nothing changed.")
        self._db.execute(
            "UPDATE accounts SET cents = ? WHERE key = ?", (held + cents, _key(account))
        )
        return _amount(held + cents)

    def _move(self, source: str, target: str, cents: int) -> dict[str, float]:
        return {source: self._add(source, -cents), target: self._add(target, cents)}


def _key(name: str) -> str:
    return name.strip().casefold()


def _cents(amount: float) -> int:
    cents = Decimal(str(amount)) * 100
    if not 0 <= amount <= _MAX_AMOUNT or cents != cents.to_integral_value():
        raise ToolException(f"An amount is 0 to 1e12 with at most two decimals, not {amount}.")
    return int(cents)


def _amount(cents: int) -> float:
    return cents / 100 if cents % 100 else cents // 100
