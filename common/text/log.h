/* One line per entry on standard error, as text or JSON. Any thread. Control characters in what
 * is logged are escaped, so a client's text cannot forge a line. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/bytes.h"

enum log_level { LOG_LEVEL_DEBUG, LOG_LEVEL_INFO, LOG_LEVEL_WARN, LOG_LEVEL_ERROR };
enum log_format { LOG_FORMAT_TEXT, LOG_FORMAT_JSON };

/* Shown as key=value in text and as a member in JSON. An empty text field is left out. */
struct log_field {
    const char *key;
    struct bytes text;
    int64_t number;
    bool is_number;
};

#define LOG_TEXT(name, value) ((struct log_field){ .key = (name), .text = (value) })
#define LOG_NUMBER(name, value) \
    ((struct log_field){ .key = (name), .number = (int64_t)(value), .is_number = true })

/* Before other threads start. program is borrowed for good. */
void log_setup(const char *program, enum log_level level, enum log_format format);
bool log_enabled(enum log_level level);

void log_fields(enum log_level level, const char *message, const struct log_field *fields,
                size_t count);
void log_printf(enum log_level level, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#define log_debug(...) log_printf(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) log_printf(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warn(...) log_printf(LOG_LEVEL_WARN, __VA_ARGS__)
#define log_error(...) log_printf(LOG_LEVEL_ERROR, __VA_ARGS__)
