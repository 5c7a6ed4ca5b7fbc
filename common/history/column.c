/* A reading is three integers of 7 bits a byte: the changes in topic and in time, and the value.
 * Sensors send few digits, so the value is those digits and the count of decimals among them. Any
 * other value follows as a fourth integer, of its 64 bits. */
#include "common/history/column.h"

#include <math.h>

enum { DECIMALS_BITS = 3, NOT_DECIMAL = 7 };

static const double powers_of_ten[NOT_DECIMAL] = { 1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6 };

union bits {
    double value;
    uint64_t word;
};

/* Moves the sign to the lowest bit, so that small negative numbers are short too. */
static uint64_t fold(uint64_t number)
{
    return number << 1 ^ (0 - (number >> 63));
}

static uint64_t unfold(uint64_t folded)
{
    return folded >> 1 ^ (0 - (folded & 1));
}

static void put_integer(struct buf *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *BUF_PUSH(out, uint8_t) = (uint8_t)(number | 0x80);
    *BUF_PUSH(out, uint8_t) = (uint8_t)number;
}

static inline bool take_integer(struct bytes *rest, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < rest->len && 7 * i < 64; i++) {
        *number |= (uint64_t)(rest->ptr[i] & 0x7F) << 7 * i;
        if (rest->ptr[i] < 0x80) {
            *rest = bytes_skip(*rest, i + 1);
            return true;
        }
    }
    return false;
}

static double decimal_value(uint64_t code)
{
    return (double)(int64_t)unfold(code >> DECIMALS_BITS) / powers_of_ten[code & NOT_DECIMAL];
}

static void put_value(struct buf *out, union bits bits)
{
    for (uint64_t decimals = 0; decimals < NOT_DECIMAL && fabs(bits.value) < 1e10; decimals++) {
        uint64_t digits = (uint64_t)llround(bits.value * powers_of_ten[decimals]);
        uint64_t code = fold(digits) << DECIMALS_BITS | decimals;
        if ((union bits){ decimal_value(code) }.word == bits.word) {
            put_integer(out, code);
            return;
        }
    }
    put_integer(out, NOT_DECIMAL);
    put_integer(out, bits.word);
}

void history_column_add(struct history_column *column, struct history_reading reading)
{
    const struct history_reading *last = &column->last;
    put_integer(&column->encoded, fold((uint64_t)reading.topic - (uint64_t)last->topic));
    put_integer(&column->encoded, fold((uint64_t)reading.time_ms - (uint64_t)last->time_ms));
    put_value(&column->encoded, (union bits){ reading.value });
    column->last = reading;
}

bool history_column_next(struct bytes *rest, struct history_reading *reading)
{
    struct bytes at = *rest;
    uint64_t topic, time, code;
    union bits bits;
    if (!take_integer(&at, &topic) || !take_integer(&at, &time) || !take_integer(&at, &code))
        return false;
    if ((code & NOT_DECIMAL) != NOT_DECIMAL)
        bits.value = decimal_value(code);
    else if (!take_integer(&at, &bits.word) || !isfinite(bits.value))
        return false;
    reading->topic = (int64_t)((uint64_t)reading->topic + unfold(topic));
    reading->time_ms = (int64_t)((uint64_t)reading->time_ms + unfold(time));
    reading->value = bits.value;
    *rest = at;
    return true;
}
