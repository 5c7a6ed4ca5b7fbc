/* The fields of each kind of record. The journal's encoding and the SQL both follow this table. */
#pragma once

#include "brokerd/store/record.h"

struct bk_field {
    const char *column;
    size_t offset; /* in struct bk_record */
    bool is_bytes; /* otherwise an int64_t */
};

struct bk_layout {
    const char *table;
    const struct bk_field *fields;
    size_t count;
};

extern const struct bk_layout bk_layouts[BK_RECORD_KIND_COUNT];

static inline struct bytes bk_field_bytes(const struct bk_field *field,
                                          const struct bk_record *record)
{
    return *(const struct bytes *)((const char *)record + field->offset);
}

static inline int64_t bk_field_number(const struct bk_field *field, const struct bk_record *record)
{
    return *(const int64_t *)((const char *)record + field->offset);
}

static inline void bk_field_set_bytes(const struct bk_field *field, struct bk_record *record,
                                      struct bytes value)
{
    *(struct bytes *)((char *)record + field->offset) = value;
}

static inline void bk_field_set_number(const struct bk_field *field, struct bk_record *record,
                                       int64_t value)
{
    *(int64_t *)((char *)record + field->offset) = value;
}
