/* Tables that describe a JSON object and the struct that holds it. One table gives the checks,
 * the defaults, the stored form and the clean-up. */
#pragma once

#include "common/base/fault.h"
#include "common/text/jsonx.h"

enum field_type {
    FIELD_BOOL,   /* bool */
    FIELD_NUMBER, /* uint64_t, from min to max */
    FIELD_RATE,   /* double, from 0.001 to max */
    FIELD_CHOICE, /* an enum: the index among choices */
    FIELD_TIME,   /* int64_t, UTC milliseconds; 0 for null */
    FIELD_LINE,   /* char *: min to max bytes, without control characters */
    FIELD_TEXT,   /* char *: min to max bytes */
    FIELD_ACL,    /* struct acl * */
    FIELD_LINES,  /* { char **items; size_t count; }: at most max, each checked */
    FIELD_TEXTS,  /* the same, of texts that may hold whatever an MQTT string does */
    FIELD_LIST,   /* { T *items; size_t count; }: at most max objects of the schema `item` */
};

struct field {
    const char *key;
    size_t offset;
    enum field_type type;
    bool required;
    uint64_t initial; /* the default of a bool, number or choice; texts and lists start empty */
    uint64_t min;
    uint64_t max;
    const char *const *choices; /* ends with NULL */
    const struct schema *item;
    /* A further check of a text that is not empty. Its fault does not name the field. */
    bool (*check)(const char *text, struct fault *fault);
};

struct schema {
    const struct field *fields; /* ends with a zeroed row */
    size_t size;
    /* Optional: checks across fields and fills in derived members, which release frees. */
    bool (*finish)(void *value, struct fault *fault);
    void (*release)(void *value);
    /* Optional: the key of a text field that no two items of a list may share. */
    const char *unique;
    /* Optional, through KEEPS_CHOICES: only the fields that were given are stored, so the others
     * follow the default of each release. Without it, all are stored and keep their meaning. */
    bool keeps_choices;
    size_t chosen_offset;
};

/* For a struct with a member `uint64_t chosen`, which gets a bit for each of at most 64 fields. */
#define KEEPS_CHOICES(owner) .keeps_choices = true, .chosen_offset = offsetof(struct owner, chosen)

/* The layout that every list shares. */
struct schema_list {
    char *items;
    size_t count;
};

/* The start of a row. */
#define FIELD(name, kind, owner, member) \
    .key = (name), .type = FIELD_##kind, .offset = offsetof(struct owner, member)

/* Fills the zeroed value from object (NULL gives the defaults), refusing unknown keys. A fault
 * reads "rules[2].qos: ...". Whether or not it succeeds, value needs schema_deinit(). */
bool schema_read(const struct schema *schema, struct json_object *object, void *value,
                 struct fault *fault);
/* Every field, in the table's order. */
struct json_object *schema_write(const struct schema *schema, const void *value);
/* The same without the fields that were not chosen. */
struct json_object *schema_write_stored(const struct schema *schema, const void *value);
/* Every field that is not required, with its default. */
struct json_object *schema_defaults(const struct schema *schema);
void schema_deinit(const struct schema *schema, void *value);
/* Whether two values were written alike. Takes both. */
bool schema_same_output(struct json_object *first, struct json_object *second);

/* The same for an array of at most max objects, and a zeroed { T *items; size_t count; }. A fault
 * reads "[2].qos: ...". */
bool schema_read_list(const struct schema *item, struct json_object *array, size_t max, void *list,
                      struct fault *fault);
struct json_object *schema_write_list(const struct schema *item, const void *list);
struct json_object *schema_write_stored_list(const struct schema *item, const void *list);
void schema_deinit_list(const struct schema *item, void *list);

/* The check of FIELD_LINE: no control characters. */
bool schema_check_line(const char *text, struct fault *fault);
