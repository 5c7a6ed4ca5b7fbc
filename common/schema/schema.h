/* Tables that describe a JSON object and the struct that holds it. One table gives the checks,
 * the defaults, the stored form and the clean-up. */
#pragma once

#include "common/schema/field.h"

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

/* { T *items; size_t count; }: at most max objects of the schema `item`. */
extern const struct field_type FIELD_LIST;

/* NULL if there is no such key. */
const struct field *schema_find(const struct schema *schema, const char *key);

/* Fills the zeroed value from object (NULL gives the defaults), refusing unknown keys. A fault
 * reads "rules[2].qos: ...". Whether or not it succeeds, value needs schema_deinit(). */
bool schema_read(const struct schema *schema, struct json_object *object, void *value,
                 struct fault *fault);
/* Replaces one member of a value that was read before. A fault calls the field name, which lets
 * it speak of a flag or a variable as the user wrote it. */
bool schema_replace(const struct field *field, const char *name, struct json_object *json,
                    void *value, struct fault *fault);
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
