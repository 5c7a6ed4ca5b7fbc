/* elxmqttctl's commands are rows in tables, one table for each file. A row gives the help, the
 * parser its grammar, and the common runners their route. */
#pragma once

#include "common/text/jsonx.h"

enum ctl_exit {
    CTL_EXIT_DONE,
    CTL_EXIT_FAILED,
    CTL_EXIT_USAGE,
    CTL_EXIT_DOWN, /* adminsrv or brokerd does not answer */
    CTL_EXIT_NO,   /* the question was answered, and the answer is no */
};

enum ctl_value {
    CTL_SWITCH,
    CTL_TEXT,
    CTL_TEXTS, /* may be repeated; gives an array */
    CTL_NUMBER,
    CTL_PAST, /* RFC 3339, or a span such as 2h before now; gives RFC 3339 */
    CTL_FUTURE,
};

struct ctl_option {
    const char *usage; /* "--qos N" */
    enum ctl_value value;
    const char *field; /* its name in the request; NULL if the command reads it itself */
    const char *help;
};

struct ctl_column {
    const char *title;
    const char *field;
};

struct ctl_call;

/* Tables of options, columns and commands end with a zeroed row. */
struct ctl_command {
    const char *name;     /* one word or two; the first row of a group is its default */
    const char *operands; /* "NAME [FILTER]" or "KEY=VALUE..."; NULL for none */
    const char *summary;
    const char *example; /* what follows the program's name */
    const struct ctl_option *options;
    bool (*run)(struct ctl_call *call); /* false with call->fault set */
    const char *path;                   /* under /api/; "{}" stands for the first operand */
    const struct ctl_column *columns;
};

/* One run of the program. */
struct ctl_call {
    const struct ctl_command *command;
    char **operands;
    size_t operand_count;
    struct json_object *options; /* all that were given, by name without the dashes */
    struct json_object *fields;  /* those that have a field, by that name */
    bool json;
    struct ctl_connection *connection; /* made by the first request */
    struct fault fault;
    enum ctl_exit exit; /* a failure that leaves it CTL_EXIT_DONE exits CTL_EXIT_FAILED */
};

/* For `return ctl_fail(call, "format", ...)`. */
#define ctl_fail(call, ...) fault_set(&(call)->fault, FAULT_INVALID_INPUT, __VA_ARGS__)
#define ctl_misuse(call, ...) ((call)->exit = CTL_EXIT_USAGE, ctl_fail(call, __VA_ARGS__))

/* NULL if it was not given. */
static inline const char *ctl_operand(const struct ctl_call *call, size_t index)
{
    return index < call->operand_count ? call->operands[index] : NULL;
}

/* A member as text; "" if it is absent. */
static inline const char *ctl_text(struct json_object *object, const char *key)
{
    const char *text = json_object_get_string(jsonx_get(object, key));
    return text ? text : "";
}

static inline int64_t ctl_number(struct json_object *object, const char *key)
{
    return json_object_get_int64(jsonx_get(object, key));
}

static inline bool ctl_true(struct json_object *object, const char *key)
{
    return json_object_get_boolean(jsonx_get(object, key));
}

/* The length of an array; 0 for any other value. */
static inline size_t ctl_length(struct json_object *array)
{
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

static inline bool ctl_given(const struct ctl_call *call, const char *option)
{
    return jsonx_get(call->options, option) != NULL;
}
