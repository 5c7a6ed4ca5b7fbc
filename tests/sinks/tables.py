"""PostgreSQL and MariaDB, behind the few calls that tests of sinks need."""

from harness.mariadb import MariaDb
from harness.postgres import Postgres


class Tables:
    def __init__(self, kind):
        self.kind = kind
        self.server = Postgres() if kind == "postgres" else MariaDb()

    def __enter__(self):
        self.server.__enter__()
        if self.kind == "mysql":
            # Without a strict mode, and in another zone, as many servers are.
            self.server.run("GRANT INSERT, CREATE ON mqtt.* TO mqtt;"
                            "SET GLOBAL sql_mode = '', time_zone = '+09:00'")
        return self

    def __exit__(self, *_):
        self.server.__exit__()

    def create(self, table, columns):
        """With a further column, which gives the order of arrival."""
        self.server.run(f"CREATE TABLE {table} (arrival serial, {columns})")

    def rows(self, sql):
        separator = "|" if self.kind == "postgres" else "\t"
        return [line.split(separator) for line in self.server.run(sql).splitlines()]

    def numbers(self, table):
        return list(map(int, self.server.run(f"SELECT n FROM {table} ORDER BY arrival").split()))
