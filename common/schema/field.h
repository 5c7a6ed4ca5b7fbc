/* One row of a schema table (schema.h), and the types of value that a row can have. A model that
 * needs another type defines it beside its own table. */
#pragma once

#include "common/base/fault.h"
#include "common/containers/text_list.h"
#include "common/text/jsonx.h"

struct field {
    const char *key;
    size_t offset;
    const struct field_type *type;
    bool required;
    uint64_t initial; /* the default of a bool, number or choice; texts and lists start empty */
    uint64_t min;
    uint64_t max;
    const char *const *choices; /* ends with NULL */
    const struct schema *item;  /* of a nested object, or of each object of a list */
    /* A further check of a text that is not empty. Its fault does not name the field. */
    bool (*check)(const char *text, struct fault *fault);
    /* For the dashboard's form: the card that shows the field, and what a number counts. */
    const char *group;
    enum field_unit { UNIT_NONE, UNIT_BYTES, UNIT_SECONDS } unit;
};

/* place is the struct's member. */
struct field_type {
    unsigned json_types; /* that it takes, as JSON_TYPE() bits */
    /* Reads the member of object that field names, or sets the default if that is absent. */
    bool (*read)(const struct field *field, struct json_object *object, void *place,
                 struct fault *fault);
    /* NULL in a model that is stored as it was given. */
    void (*write)(const struct field *field, struct json_object *object, const void *place);
    /* Leaves place ready for another read. NULL if there is nothing to free. */
    void (*release)(const struct field *field, void *place);
};

#define JSON_TYPE(name) (1U << json_type_##name)

/* The start of a row. */
#define FIELD(name, kind, owner, member) \
    .key = (name), .type = &FIELD_##kind, .offset = offsetof(struct owner, member)

/* The default of a number that is worked out at run time. It is written as null. */
#define FIELD_AUTOMATIC UINT64_MAX
#define FIELD_MIN_RATE 0.001

extern const struct field_type FIELD_BOOL;   /* bool */
extern const struct field_type FIELD_NUMBER; /* uint64_t, from min to max */
extern const struct field_type FIELD_RATE;   /* double, from FIELD_MIN_RATE to max */
extern const struct field_type FIELD_CHOICE; /* an enum: the index among choices */
extern const struct field_type FIELD_TIME;   /* int64_t, UTC milliseconds; 0 for null */
extern const struct field_type FIELD_LINE;   /* char *: min to max bytes, no control characters */
extern const struct field_type FIELD_TEXT;   /* char *: min to max bytes */
extern const struct field_type FIELD_ACL;    /* struct acl * */
extern const struct field_type FIELD_LINES;  /* struct text_list: at most max, each checked */
extern const struct field_type FIELD_TEXTS;  /* the same, of any texts that MQTT can carry */

/* The check of FIELD_LINE: no control characters. */
bool field_check_line(const char *text, struct fault *fault);
/* A fault reads ": must hold at most ...", for the caller to put the list's name in front. */
bool field_check_count(size_t count, size_t max, struct fault *fault);
