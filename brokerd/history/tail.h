/* A message is first only appended to its file. Those that came since the last indexing are the
 * file's tail, which readers scan. Indexing many at once writes each topic's page of the index
 * once, where doing it at every commit would write a page for every message of a fleet. */
#pragma once

#include <sqlite3.h>

/* Indexes and summarizes the tail, within the caller's transaction. Returns SQLite's result. */
int bk_history_index_tail(sqlite3 *db);
