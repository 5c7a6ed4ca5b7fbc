/* The two clocks, in milliseconds, and times as text. Any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct asn1_string_st;

enum { CLOCK_TEXT_MAX = 32 };

/* 9999-12-31T23:59:59.999Z, the last time that RFC 3339 can write. */
#define CLOCK_LAST_MS INT64_C(253402300799999)

/* For timers: it never jumps, and its origin means nothing. */
int64_t clock_monotonic_ms(void);
/* Since 1970, for what is stored or shown. */
int64_t clock_utc_ms(void);
/* The time since a date that an earlier run stored. 0 where it cannot be known: the clock is now
 * behind that date, or had not been set then. */
int64_t clock_since_ms(int64_t utc_ms);

/* RFC 3339 in UTC, "2026-01-31T12:00:00.000Z". Returns out. */
const char *clock_format(int64_t utc_ms, char out[CLOCK_TEXT_MAX]);
/* RFC 3339 in any of its spellings. A leap second reads as the second that follows it. */
bool clock_parse(const char *text, int64_t *utc_ms);
/* From OpenSSL's ASN1_TIME. */
bool clock_from_asn1(const struct asn1_string_st *time, int64_t *utc_ms);
