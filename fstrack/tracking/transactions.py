"""Makes MLflow's calls to a SQLite store cheaper: fewer commits, which each wait for the disk, and fewer pragmas."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import sqlalchemy
from sqlalchemy.orm import ORMExecuteState, Session

PRAGMA_ASSIGNMENT = re.compile(r"PRAGMA (foreign_keys = ON|busy_timeout = \d+|case_sensitive_like = true);")

# Inside `combine_commits`, the connection that runs every statement, once there has been one.
_shared_connections: ContextVar[list[sqlite3.Connection] | None] = ContextVar("shared_connections", default=None)


class _CombiningConnection(sqlite3.Connection):
    """Inside `combine_commits`, the pooled connections share one transaction, which none of them ends."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.pragma_results: dict[str, sqlalchemy.Result[Any]] = {}

    def cursor(self, *arguments: Any, **options: Any) -> Any:
        shared = _shared_connections.get()
        if shared == []:
            shared.append(self)
        return sqlite3.Connection.cursor(shared[0] if shared else self, *arguments, **options)

    def commit(self) -> None:
        if _shared_connections.get() is None:
            super().commit()

    def rollback(self) -> None:
        if _shared_connections.get() is None:  # the pool rolls back each connection that returns to it
            super().rollback()


@cache
def register_connection_factory() -> None:
    """Make the SQLite connections that this process opens from now on support `combine_commits`."""

    def set_factory(dialect: sqlalchemy.Dialect, record: Any, arguments: Any, options: dict[str, Any]) -> None:
        if dialect.driver == "pysqlite":
            options["factory"] = _CombiningConnection

    sqlalchemy.event.listen(sqlalchemy.Engine, "do_connect", set_factory)
    sqlalchemy.event.listen(Session, "do_orm_execute", _skip_repeated_pragma)


def _skip_repeated_pragma(state: ORMExecuteState) -> sqlalchemy.Result[Any] | None:
    """MLflow sets three pragmas in each of a trial's seven sessions, although a connection keeps them."""
    statement = state.statement
    if not (isinstance(statement, sqlalchemy.TextClause) and PRAGMA_ASSIGNMENT.fullmatch(statement.text)):
        return None
    connection = state.session.connection().connection.driver_connection
    if not isinstance(connection, _CombiningConnection):
        return None
    if statement.text in connection.pragma_results:
        return connection.pragma_results[statement.text]
    result = state.invoke_statement()
    result.close()  # an unread row would keep the statement active, which makes SQLite ignore the next pragma
    if _shared_connections.get() is None:  # otherwise it may have run on another connection
        connection.pragma_results[statement.text] = result
    return result


@contextmanager
def combine_commits() -> Iterator[None]:
    """Commit the block's writes to one SQLite store at its end, or roll all back if it raises.

    The calls in the block must not rely on a rollback of their own. Other kinds of store are unaffected.
    """
    shared: list[sqlite3.Connection] = []
    try:
        with _shared_connections.set(shared):
            yield
        for connection in shared:
            connection.commit()
    except BaseException:
        for connection in shared:
            connection.rollback()
        raise
