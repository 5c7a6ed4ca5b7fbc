/* All output. Text from the broker is escaped here, so no client can steer the terminal. */
#pragma once

#include "adminsrv/ctl/base/command.h"

/* One line on standard output, or on standard error after the program's name. */
void ctl_say(const char *format, ...) __attribute__((format(printf, 1, 2)));
void ctl_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* On one line. */
void ctl_print_json(struct json_object *value);
/* As JSON with --json; otherwise a line for each leaf, under its dotted name. */
void ctl_print_value(const struct ctl_call *call, struct json_object *value);

/* Appends a member of object for people to read: "-" for nothing, and a payload with its marks. */
void ctl_format_field(struct buf *out, struct json_object *object, const char *field);

enum { CTL_MAX_COLUMNS = 12 };

/* Rows printed as they come, so that a list of any length takes little memory: aligned columns, or
 * with json one array. A column whose field is "#" numbers the rows from 1. One whose field is
 * "node" is shown only in a cluster, where the rows have that member. */
struct ctl_table {
    const struct ctl_column *columns;
    bool json;
    size_t rows;
    bool has_nodes;
    size_t widths[CTL_MAX_COLUMNS];
};

void ctl_table_add(struct ctl_table *table, struct json_object *items);
void ctl_table_end(struct ctl_table *table);
/* A whole table at once. */
void ctl_print_table(const struct ctl_call *call, const struct ctl_column *columns,
                     struct json_object *items);
