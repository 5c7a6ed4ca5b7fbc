/* For tests: a seeded writer of changes, and a plain model of what the store should then hold. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "brokerd/store/fields.h"
#include "brokerd/store/journal.h"
#include "common/base/mem.h"
#include "common/testing/test_random.h"

#include <cmocka.h>

enum { MODEL_IDS = 300, MODEL_NOISE = 1 << 18 };

/* A record's whole content follows from its version, which is 0 where there is no record. */
struct model {
    uint32_t versions[BK_RECORD_KIND_COUNT][MODEL_IDS];
};

/* Ascending, and from 1 to near the top of the range. */
static inline uint64_t model_id(size_t index)
{
    return index < MODEL_IDS / 2 ? index + 1
                                 : (uint64_t)INT64_MAX - (MODEL_IDS - 1 - index) * 65536;
}

static inline struct bytes model_bytes(void)
{
    static uint8_t noise[2 * MODEL_NOISE];
    static const uint32_t limits[] = { 1, 20, 20, 300, 300, 300, 20000 };
    if (!noise[0])
        for (size_t i = 0; i < sizeof noise; i++)
            noise[i] = (uint8_t)((i + 1) * 2654435761U >> 13);
    uint32_t limit =
        test_random_below(200) ? limits[test_random_below(ARRAY_LEN(limits))] : MODEL_NOISE;
    const uint8_t *start = noise + test_random_below(MODEL_NOISE);
    return bytes_of(start, test_random_below(limit));
}

static inline struct bk_record model_record(size_t kind, size_t index, uint32_t version)
{
    static const int64_t numbers[] = { 0, 1, -1, 127, 128, 1798227787000, INT64_MAX, INT64_MIN };
    struct bk_record record;
    memset(&record, 0, sizeof record);
    record.kind = kind;
    record.id = model_id(index);
    uint64_t outer = test_random_state;
    test_random_seed(version);
    for (size_t i = 0; i < bk_layouts[kind].count; i++) {
        const struct bk_field *field = &bk_layouts[kind].fields[i];
        if (field->is_bytes)
            bk_field_set_bytes(field, &record, model_bytes());
        else
            bk_field_set_number(field, &record, numbers[test_random_below(ARRAY_LEN(numbers))]);
    }
    test_random_seed(outer);
    return record;
}

/* Makes count changes to the first ids records of each kind. */
static inline void model_change(struct model *model, struct bk_journal *journal, size_t count,
                                uint32_t ids)
{
    while (count--) {
        size_t kind = test_random_below(BK_RECORD_KIND_COUNT);
        size_t index = (size_t)test_random_below(ids) * (MODEL_IDS / ids);
        uint32_t *version = &model->versions[kind][index];
        bool exists = *version != 0;
        *version = exists && test_random_below(2) ? 0 : 1 + test_random_below(1U << 30);
        struct bk_record record = model_record(kind, index, *version);
        if (!*version)
            bk_journal_delete(journal, kind, record.id);
        else if (exists)
            bk_journal_update(journal, &record);
        else
            bk_journal_create(journal, &record);
    }
}

static inline bool model_records_equal(const struct bk_record *a, const struct bk_record *b)
{
    bool equal = a->kind == b->kind && a->id == b->id;
    for (size_t i = 0; equal && i < bk_layouts[a->kind].count; i++) {
        const struct bk_field *field = &bk_layouts[a->kind].fields[i];
        equal = field->is_bytes ? bytes_equal(bk_field_bytes(field, a), bk_field_bytes(field, b))
                                : bk_field_number(field, a) == bk_field_number(field, b);
    }
    return equal;
}

/* Compares what is loaded, in order, with a model. */
struct model_check {
    const struct model *model;
    size_t place;
    bool differs;
};

/* Moves on to the model's next record that a start loads; false at the end. */
static inline bool model_check_seek(struct model_check *check)
{
    const size_t end = (size_t)BK_RECORD_KIND_COUNT * MODEL_IDS;
    for (; check->place < end; check->place++) {
        enum bk_record_kind kind = bk_record_kind_at(check->place / MODEL_IDS);
        if (kind != BK_RECORD_CHUNK && check->model->versions[kind][check->place % MODEL_IDS])
            break;
    }
    return check->place < end;
}

static inline void model_check_record(void *context, const struct bk_record *record)
{
    struct model_check *check = context;
    if (!model_check_seek(check)) {
        check->differs = true;
        return;
    }
    size_t kind = bk_record_kind_at(check->place / MODEL_IDS);
    size_t index = check->place++ % MODEL_IDS;
    struct bk_record expected = model_record(kind, index, check->model->versions[kind][index]);
    check->differs |= !model_records_equal(record, &expected);
}

static inline bool model_check_passed(struct model_check *check)
{
    return !check->differs && !model_check_seek(check);
}
