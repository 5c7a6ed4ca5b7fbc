#include "brokerd/store/checksum.h"

#include <xxhash.h>

#include "brokerd/store/change.h"
#include "brokerd/store/fields.h"

enum { CHECKSUM_SIZE = 4, SEARCHED_CHECKSUMS = 4096 };

static void put_little_endian(uint8_t *out, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        out[i] = (uint8_t)(value >> (8 * i));
}

static uint64_t hash_number(uint64_t number, uint64_t seed)
{
    uint8_t encoded[sizeof number];
    put_little_endian(encoded, number, sizeof encoded);
    return XXH3_64bits_withSeed(encoded, sizeof encoded, seed);
}

int32_t bk_checksum_record(const struct bk_record *record)
{
    const struct bk_layout *layout = &bk_layouts[record->kind];
    uint64_t hash = hash_number(record->id, record->kind);
    for (size_t i = 0; i < layout->count; i++) {
        const struct bk_field *field = &layout->fields[i];
        if (field->is_bytes) {
            struct bytes value = bk_field_bytes(field, record);
            if (value.len)
                hash = XXH3_64bits_withSeed(value.ptr, value.len, hash + i);
        } else if (bk_field_number(field, record)) {
            hash = hash_number((uint64_t)bk_field_number(field, record), hash + i);
        }
    }
    return (int32_t)(uint32_t)hash;
}

/* Takes the next change off *changes. False if what is there is not one. */
static bool take_change(struct bytes *changes, uint8_t checksum[CHECKSUM_SIZE])
{
    struct bytes rest = *changes;
    struct bk_change change;
    if (!bk_change_read(&rest, &change))
        return false;
    put_little_endian(checksum, XXH3_64bits(changes->ptr, changes->len - rest.len), CHECKSUM_SIZE);
    *changes = rest;
    return true;
}

void bk_checksum_changes(struct bytes changes, struct buf *checksums)
{
    for (uint8_t checksum[CHECKSUM_SIZE]; take_change(&changes, checksum);)
        memcpy(buf_extend(checksums, CHECKSUM_SIZE), checksum, CHECKSUM_SIZE);
}

static bool matches(const uint8_t *checksum, struct bytes checksums, size_t index)
{
    return index < checksums.len / CHECKSUM_SIZE &&
           memcmp(checksum, checksums.ptr + index * CHECKSUM_SIZE, CHECKSUM_SIZE) == 0;
}

/* Whether changes starts with a change after the one numbered *index, whose number it then sets.
 * One among thousands of checksums could match by chance, so the next change must match too. */
static bool resumes(struct bytes changes, struct bytes checksums, size_t *index)
{
    uint8_t first[CHECKSUM_SIZE];
    uint8_t second[CHECKSUM_SIZE];
    if (!take_change(&changes, first))
        return false;
    size_t count = checksums.len / CHECKSUM_SIZE;
    for (size_t i = *index + 1; i < count && i <= *index + SEARCHED_CHECKSUMS; i++) {
        struct bytes rest = changes;
        if (matches(first, checksums, i) &&
            (i == *index + 1 || !rest.len ||
             (take_change(&rest, second) && matches(second, checksums, i + 1)))) {
            *index = i;
            return true;
        }
    }
    return false;
}

size_t bk_checksum_filter(struct bytes changes, struct bytes checksums, struct buf *intact)
{
    size_t kept = 0;
    size_t index = 0;
    while (changes.len) {
        struct bytes rest = changes;
        uint8_t checksum[CHECKSUM_SIZE];
        if (take_change(&rest, checksum) &&
            (!checksums.len || matches(checksum, checksums, index))) {
            buf_append(intact, bytes_of(changes.ptr, changes.len - rest.len));
            changes = rest;
            kept++;
            index++;
        } else if (!checksums.len) {
            return 1;
        } else {
            /* The damage may be in a length, so the next change is looked for at every byte. */
            do
                changes = bytes_skip(changes, 1);
            while (changes.len && !resumes(changes, checksums, &index));
        }
    }
    return checksums.len ? checksums.len / CHECKSUM_SIZE - kept : 0;
}
