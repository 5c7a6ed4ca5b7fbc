#include "common/text/log.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/base/clock.h"
#include "common/platform/os.h"
#include "common/text/jsonx.h"
#include "common/text/text.h"

/* A line stays below the size that a pipe writes atomically, unless it has many long fields. */
enum { MESSAGE_MAX = 2048, FIELD_MAX = 512 };

static const struct {
    const char *text;
    const char *json;
    int syslog;
} levels[] = {
    [LOG_LEVEL_DEBUG] = { "DEBUG", "debug", 7 },
    [LOG_LEVEL_INFO] = { "INFO", "info", 6 },
    [LOG_LEVEL_WARN] = { "WARN", "warn", 4 },
    [LOG_LEVEL_ERROR] = { "ERROR", "error", 3 },
};

static struct {
    const char *program;
    enum log_level level;
    enum log_format format;
    bool journal;
} sink = { .program = "elxmqttbroker", .level = LOG_LEVEL_INFO };

struct entry {
    enum log_level level;
    const char *message;
    const struct log_field *fields;
    size_t count;
};

void log_setup(const char *program, enum log_level level, enum log_format format)
{
    sink.program = program;
    sink.level = level;
    sink.format = format;
    sink.journal = os_log_is_journal();
}

bool log_enabled(enum log_level level)
{
    return level >= sink.level;
}

static struct bytes field_text(const struct log_field *field)
{
    return bytes_of(field->text.ptr, field->text.len < FIELD_MAX ? field->text.len : FIELD_MAX);
}

static bool needs_quotes(struct bytes text)
{
    for (size_t i = 0; i < text.len; i++) {
        if (text.ptr[i] <= ' ' || text.ptr[i] >= 0x7F || strchr("\"=\\", text.ptr[i]))
            return true;
    }
    return false;
}

static void format_text(struct buf *line, const struct entry *entry)
{
    char now[CLOCK_TEXT_MAX];
    if (!sink.journal) {
        buf_printf(line, "%s %-5s %s: ", clock_format(clock_utc_ms(), now),
                   levels[entry->level].text, sink.program);
    }
    text_escape(line, bytes_str(entry->message), false);
    for (size_t i = 0; i < entry->count; i++) {
        const struct log_field *field = &entry->fields[i];
        if (field->is_number) {
            buf_printf(line, " %s=%" PRId64, field->key, field->number);
        } else if (field->text.len) {
            buf_printf(line, " %s=", field->key);
            text_escape(line, field_text(field), needs_quotes(field_text(field)));
        }
    }
}

static void format_json(struct buf *line, const struct entry *entry)
{
    struct json_object *object = json_object_new_object();
    jsonx_set_time(object, "time", clock_utc_ms());
    jsonx_set_text(object, "level", levels[entry->level].json);
    jsonx_set_text(object, "program", sink.program);
    jsonx_set_text(object, "msg", entry->message);
    for (size_t i = 0; i < entry->count; i++) {
        const struct log_field *field = &entry->fields[i];
        if (field->is_number)
            jsonx_set_int(object, field->key, field->number);
        else if (field->text.len)
            jsonx_set_bytes(object, field->key, field_text(field));
    }
    buf_append(line, jsonx_print(object));
    json_object_put(object);
}

void log_fields(enum log_level level, const char *message, const struct log_field *fields,
                size_t count)
{
    if (!log_enabled(level))
        return;
    const struct entry entry = { level, message, fields, count };
    struct buf line = { 0 };
    if (sink.journal)
        buf_printf(&line, "<%d>", levels[level].syslog);
    if (sink.format == LOG_FORMAT_JSON)
        format_json(&line, &entry);
    else
        format_text(&line, &entry);
    buf_append(&line, BYTES("\n"));
    /* One write, because threads and both daemons share the stream. */
    (void)fwrite(line.ptr, 1, line.len, stderr);
    buf_deinit(&line);
}

void log_printf(enum log_level level, const char *format, ...)
{
    if (!log_enabled(level))
        return;
    char message[MESSAGE_MAX];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);
    log_fields(level, message, NULL, 0);
}
