"""What the soak does to the databases directly, each time with their daemon stopped."""

import sqlite3
from contextlib import closing
from pathlib import Path

EVENTS_PER_TYPE = 50_000

# A copy is as large as its original. Its client id and its serial count up, in a range for each
# type, so that pruning frees whole pages of the indexes, as it does with real events.
_COPY_EVENTS = """
WITH RECURSIVE rounds(round) AS (SELECT 0 UNION ALL SELECT round + 1 FROM rounds
                                 WHERE round < :missing),
     copies AS (SELECT * FROM rounds CROSS JOIN originals LIMIT :missing),
     numbered AS (SELECT row_number() OVER () AS number, * FROM copies)
INSERT INTO events (time, type, reason, client_id, username, address, detail, count, serial)
SELECT time, type, reason,
       iif(client_id = '', '', printf('%d%0*d', :rank, length(client_id) - 1, number)),
       username, address, detail, count, iif(serial IS NULL, NULL, number - :rank * 100000)
FROM numbered
"""


def fill_event_log(path: Path, per_type: int = EVENTS_PER_TYPE) -> None:
    """Copies the events so far until each type is at its limit.

    admin.db rightly grows until then, which at the soak's rate would take hours.
    """
    with closing(sqlite3.connect(path)) as db, db:
        counts = db.execute("SELECT type, count(*) FROM events GROUP BY type").fetchall()
        for rank, (kind, count) in enumerate(counts, 1):
            db.execute("CREATE TEMP TABLE originals AS SELECT * FROM events WHERE type = ?", [kind])
            db.execute(_COPY_EVENTS, {"rank": rank, "missing": max(0, per_type - count)})
            db.execute("DROP TABLE originals")


def rows_left(path: Path) -> dict[str, int]:
    """By table, leaving out the empty ones, and the ids of bridged messages that the broker has
    seen: those outlive any bridge, and have a bound of their own."""
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TEMP VIEW notes AS SELECT * FROM main.notes"
                   " WHERE CAST([key] AS TEXT) != 'seen'")
        tables = [name for name, in db.execute("SELECT name FROM sqlite_schema WHERE type='table'")]
        return {table: count for table in tables
                if (count := db.execute(f"SELECT count(*) FROM {table}").fetchone()[0])}
