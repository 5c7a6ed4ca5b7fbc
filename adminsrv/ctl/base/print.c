#include "adminsrv/ctl/base/print.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/base/mem.h"
#include "common/text/text.h"

/* A longer cell shifts the rest of its own row, rather than widening every row. */
enum { MAX_ALIGNED_WIDTH = 60, GAP = 2 };

static void write_escaped(FILE *stream, struct bytes text)
{
    struct buf safe = { 0 };
    text_escape(&safe, text, false);
    if (safe.len)
        (void)fwrite(safe.ptr, 1, safe.len, stream);
    buf_deinit(&safe);
}

__attribute__((format(printf, 2, 0))) static void write_line(FILE *stream, const char *format,
                                                             va_list args)
{
    va_list again;
    va_copy(again, args);
    size_t size = (size_t)vsnprintf(NULL, 0, format, again) + 1;
    va_end(again);
    char *line = mem_alloc(size);
    (void)vsnprintf(line, size, format, args);
    write_escaped(stream, bytes_str(line));
    (void)fputc('\n', stream);
    free(line);
}

void ctl_say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    write_line(stdout, format, args);
    va_end(args);
}

void ctl_warn(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    (void)fflush(stdout);
    (void)fputs("elxmqttctl: ", stderr);
    write_line(stderr, format, args);
    va_end(args);
}

/* What json-c leaves unescaped comes out as \uXXXX, which is still JSON. */
void ctl_print_json(struct json_object *value)
{
    write_escaped(stdout, jsonx_print(value));
    putchar('\n');
}

static void format_rule(struct buf *out, struct json_object *rule)
{
    buf_printf(out, "%s %s %s", ctl_true(rule, "allow") ? "allow" : "deny",
               ctl_text(rule, "access"), ctl_text(rule, "filter"));
}

static void format_value(struct buf *out, struct json_object *value)
{
    if (jsonx_bytes(value).len) {
        buf_append(out, jsonx_bytes(value));
    } else if (ctl_length(value)) {
        for (size_t i = 0; i < ctl_length(value); i++) {
            buf_append(out, i ? BYTES(", ") : BYTES(""));
            format_value(out, json_object_array_get_idx(value, i));
        }
    } else if (jsonx_get(value, "access")) {
        format_rule(out, value);
    } else if (!value || json_object_is_type(value, json_type_string) ||
               json_object_is_type(value, json_type_array)) {
        buf_append(out, BYTES("-"));
    } else {
        buf_append(out, jsonx_print(value));
    }
}

void ctl_format_field(struct buf *out, struct json_object *object, const char *field)
{
    bool is_payload = strcmp(field, "payload") == 0;
    if (is_payload && strcmp(ctl_text(object, "encoding"), "base64") == 0)
        buf_append(out, BYTES("base64:"));
    format_value(out, jsonx_get(object, field));
    if (is_payload && ctl_true(object, "truncated"))
        buf_printf(out, "... (%s bytes)", ctl_text(object, "size"));
}

static void print_leaves(struct buf *name, struct json_object *value)
{
    size_t own_len = name->len;
    bool is_object = json_object_is_type(value, json_type_object);
    if (is_object && json_object_object_length(value) && !jsonx_get(value, "access")) {
        json_object_object_foreach (value, key, member) {
            buf_printf(name, "%s%s", own_len ? "." : "", key);
            print_leaves(name, member);
            name->len = own_len;
        }
    } else if (ctl_length(value)) {
        for (size_t i = 0; i < ctl_length(value); i++) {
            buf_printf(name, "[%zu]", i);
            print_leaves(name, json_object_array_get_idx(value, i));
            name->len = own_len;
        }
    } else {
        struct buf text = { 0 };
        format_value(&text, value);
        ctl_say("%-*.*s%s%.*s", own_len ? 32 : 0, BYTES_ARG(*name), own_len ? " " : "",
                BYTES_ARG(text));
        buf_deinit(&text);
    }
}

void ctl_print_value(const struct ctl_call *call, struct json_object *value)
{
    struct buf name = { 0 };
    if (call->json)
        ctl_print_json(value);
    else
        print_leaves(&name, value);
    buf_deinit(&name);
}

/* Replaces cell with the escaped text of a column, and returns its width in characters. A NULL
 * item stands for the heading. */
static size_t format_cell(struct buf *cell, const struct ctl_column *column,
                          struct json_object *item, size_t number)
{
    struct buf raw = { 0 };
    if (!item)
        buf_append(&raw, bytes_str(column->title));
    else if (strcmp(column->field, "#") == 0)
        buf_printf(&raw, "%zu", number);
    else
        ctl_format_field(&raw, item, column->field);
    cell->len = 0;
    text_escape(cell, buf_bytes(&raw), false);
    buf_deinit(&raw);
    size_t width = 0;
    for (size_t i = 0; i < cell->len; i++)
        width += (cell->ptr[i] & 0xC0) != 0x80;
    return width;
}

static void measure_row(struct ctl_table *table, struct json_object *item, size_t number)
{
    struct buf cell = { 0 };
    for (size_t i = 0; table->columns[i].title; i++) {
        size_t width = format_cell(&cell, &table->columns[i], item, number);
        if (width > table->widths[i] && width <= MAX_ALIGNED_WIDTH)
            table->widths[i] = width;
    }
    buf_deinit(&cell);
}

static void print_row(const struct ctl_table *table, struct json_object *item, size_t number)
{
    struct buf cell = { 0 };
    size_t padding = 0;
    for (size_t i = 0; table->columns[i].title; i++) {
        if (!table->has_nodes && strcmp(table->columns[i].field, "node") == 0)
            continue;
        size_t width = format_cell(&cell, &table->columns[i], item, number);
        printf("%*s%.*s", (int)padding, "", BYTES_ARG(cell));
        padding = GAP + (width < table->widths[i] ? table->widths[i] - width : 0);
    }
    putchar('\n');
    buf_deinit(&cell);
}

void ctl_table_add(struct ctl_table *table, struct json_object *items)
{
    size_t count = ctl_length(items);
    if (count && !table->rows)
        table->has_nodes =
            json_object_object_get_ex(json_object_array_get_idx(items, 0), "node", NULL);
    for (size_t i = 0; !table->json && i < count; i++)
        measure_row(table, json_object_array_get_idx(items, i), table->rows + i + 1);
    for (size_t i = 0; i < count; i++) {
        struct json_object *item = json_object_array_get_idx(items, i);
        if (table->json) {
            (void)fputs(table->rows ? ",\n" : "[", stdout);
            write_escaped(stdout, jsonx_print(item));
        } else {
            if (!table->rows) {
                measure_row(table, NULL, 0);
                print_row(table, NULL, 0);
            }
            print_row(table, item, table->rows + 1);
        }
        table->rows++;
    }
}

void ctl_table_end(struct ctl_table *table)
{
    if (table->json) {
        puts(table->rows ? "]" : "[]");
    } else if (!table->rows) {
        measure_row(table, NULL, 0);
        print_row(table, NULL, 0);
    }
}

void ctl_print_table(const struct ctl_call *call, const struct ctl_column *columns,
                     struct json_object *items)
{
    struct ctl_table table = { .columns = columns, .json = call->json };
    ctl_table_add(&table, items);
    ctl_table_end(&table);
}
