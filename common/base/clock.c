/* The calendar arithmetic is OpenSSL's: unlike gmtime_r() and timegm(), it is on every system. */
#include "common/base/clock.h"

#include <ctype.h>
#include <openssl/asn1.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

/* 2020-01-01. An earlier date is from a clock that had not been set. */
#define EARLIEST_SET_MS INT64_C(1577836800000)

enum { DAY_MS = 24 * 60 * 60 * 1000 };

int64_t clock_monotonic_ms(void)
{
    return (int64_t)(uv_hrtime() / 1000000);
}

int64_t clock_utc_ms(void)
{
    uv_timeval64_t now;
    uv_gettimeofday(&now);
    return now.tv_sec * 1000 + now.tv_usec / 1000;
}

int64_t clock_since_ms(int64_t utc_ms)
{
    int64_t now_ms = clock_utc_ms();
    return utc_ms >= EARLIEST_SET_MS && now_ms > utc_ms ? now_ms - utc_ms : 0;
}

const char *clock_format(int64_t utc_ms, char out[CLOCK_TEXT_MAX])
{
    utc_ms = utc_ms < 0 ? 0 : utc_ms > CLOCK_LAST_MS ? CLOCK_LAST_MS : utc_ms;
    time_t seconds = (time_t)(utc_ms / 1000);
    struct tm calendar = { 0 };
    OPENSSL_gmtime(&seconds, &calendar);
    size_t len = strftime(out, CLOCK_TEXT_MAX, "%Y-%m-%dT%H:%M:%S", &calendar);
    (void)snprintf(out + len, CLOCK_TEXT_MAX - len, ".%03dZ", (int)(utc_ms % 1000));
    return out;
}

/* Reads text of the given shape, in which '0' stands for a digit and 'T' for what may part a date
 * from its time, and collects the digits. */
static bool read_shape(const char **text, const char *shape, char *digits)
{
    for (; *shape; shape++, ++*text) {
        unsigned char c = (unsigned char)**text;
        if (*shape == '0' && isdigit(c))
            *digits++ = (char)c;
        else if (*shape == 'T' ? toupper(c) != 'T' && c != ' ' : *shape == '0' || **text != *shape)
            return false;
    }
    return true;
}

static bool read_fraction(const char **text, int64_t *ms)
{
    if (**text != '.')
        return true;
    const char *first = ++*text;
    for (int64_t weight = 100; isdigit((unsigned char)**text); ++*text, weight /= 10)
        *ms += (**text - '0') * weight;
    return *text != first;
}

static bool read_offset(const char *text, int64_t *minutes)
{
    char sign = *text++;
    if (sign == 'Z' || sign == 'z')
        return !*text;
    char digits[sizeof "hhmm"] = { 0 };
    if ((sign != '+' && sign != '-') || !read_shape(&text, "00:00", digits) || *text)
        return false;
    long hhmm = strtol(digits, NULL, 10);
    *minutes = (hhmm / 100 * 60 + hhmm % 100) * (sign == '-' ? -1 : 1);
    return hhmm / 100 < 24 && hhmm % 100 < 60;
}

bool clock_from_asn1(const struct asn1_string_st *time, int64_t *utc_ms)
{
    ASN1_TIME *epoch = ASN1_TIME_set(NULL, 0);
    int days = 0;
    int seconds = 0;
    bool ok = epoch && ASN1_TIME_diff(&days, &seconds, epoch, time);
    ASN1_TIME_free(epoch);
    if (ok)
        *utc_ms = ((int64_t)days * 86400 + seconds) * 1000;
    return ok;
}

bool clock_parse(const char *text, int64_t *utc_ms)
{
    char compact[] = "YYYYMMDDhhmmssZ";
    int64_t fraction_ms = 0;
    int64_t offset_minutes = 0;
    if (!read_shape(&text, "0000-00-00T00:00:00", compact) || !read_fraction(&text, &fraction_ms) ||
        !read_offset(text, &offset_minutes))
        return false;

    /* OpenSSL knows no leap second. */
    char *seconds = compact + strlen("YYYYMMDDhhmm");
    bool leap = strcmp(seconds, "60Z") == 0;
    if (leap)
        memcpy(seconds, "59Z", sizeof "59Z");
    int64_t whole_ms = 0;
    ASN1_GENERALIZEDTIME *time = ASN1_GENERALIZEDTIME_new();
    bool ok =
        time && ASN1_GENERALIZEDTIME_set_string(time, compact) && clock_from_asn1(time, &whole_ms);
    ASN1_GENERALIZEDTIME_free(time);
    whole_ms += (leap ? 1000 : 0) - offset_minutes * 60000;
    /* A leap second is the last of a day in UTC. */
    if (!ok || (leap && whole_ms % DAY_MS))
        return false;
    *utc_ms = whole_ms + fraction_ms;
    return true;
}
