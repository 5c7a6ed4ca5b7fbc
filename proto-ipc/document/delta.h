/* A change to a document: the sections that are replaced, and the users that differ. */
#pragma once

#include "common/base/buf.h"
#include "proto-ipc/document/document.h"

/* So many users are parsed in a few milliseconds of brokerd's loop. */
enum { DELTA_PART_USERS = 250 };

struct delta {
    const void *sections[SECTION_COUNT]; /* NULL where nothing changes */
    struct user_set put;                 /* new users, and replacements by name */
    struct user_set removed;             /* copies of those that go; no name is in put too */
};

void delta_init(struct delta *delta);
/* Leaves it empty and usable. */
void delta_deinit(struct delta *delta);
bool delta_is_empty(const struct delta *delta);

/* These fill an empty delta. */
void delta_between(struct delta *delta, const struct document *from, const struct document *to);
/* Takes over config.json's mqttAuth (NULL if it has none), unless document has seen it before. */
bool delta_from_config(struct delta *delta, const struct document *document,
                       struct json_object *mqtt_auth, struct fault *fault);

/* A delta travels in parts, numbered from 0, so that no one message is long in the parsing. */
size_t delta_part_count(const struct delta *delta);
/* The result is good only for printing. Every user must have its text. */
struct json_object *delta_write_part(const struct delta *delta, size_t part);
/* Adds a part, having checked that it fits base. After a failure delta must be given up. */
bool delta_read_part(struct delta *delta, struct json_object *part, const struct document *base,
                     struct fault *fault);

/* Appends the text of users.json as it would be after delta. Every user must have its text. */
void delta_print_document(const struct delta *delta, const struct document *base, struct buf *out);

/* Changes document, all but its digest. Afterwards delta holds what was displaced: the former
 * sections, and in `removed` each user that was removed or replaced. */
void delta_apply(struct delta *delta, struct document *document);
