/* The files of the message history, which brokerd writes and adminsrv reads. docs/dev/history.md
 * describes their format. Any thread. */
#pragma once

#include "common/base/buf.h"
#include "common/base/fault.h"

/* Within the data directory. */
#define HISTORY_DIRECTORY "history"

enum { HISTORY_FORMAT = 1 };

/* "000042-86400.db" is the 42nd file, and its messages were to be kept for a day. */
struct history_name {
    uint64_t serial;
    uint64_t keep_s;
};

/* Takes only the spelling that history_path() gives. */
bool history_name_parse(const char *text, struct history_name *name);
/* Released with free(). */
char *history_path(const char *directory, struct history_name name);
/* Fills an empty array with the names in directory, by serial. A missing directory has none. */
bool history_list(const char *directory, struct buf *names, struct fault *fault);
/* Whether that array holds a later file for the same time to keep. Only the last is added to. */
bool history_superseded(const struct buf *names, size_t index);

/* A message's key in its file is its time, followed by its place within that millisecond. */
enum { HISTORY_PLACE_BITS = 20 };
#define HISTORY_LAST_MS (INT64_MAX >> (HISTORY_PLACE_BITS + 1))

static inline int64_t history_clamp_ms(int64_t time_ms)
{
    return time_ms < 1 ? 1 : time_ms > HISTORY_LAST_MS ? HISTORY_LAST_MS : time_ms;
}

/* The lowest key of a time from 0 to HISTORY_LAST_MS + 1. */
static inline int64_t history_key(int64_t time_ms)
{
    return time_ms << HISTORY_PLACE_BITS;
}

static inline int64_t history_key_ms(int64_t key)
{
    return key >> HISTORY_PLACE_BITS;
}
