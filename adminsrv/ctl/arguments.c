#include "adminsrv/ctl/arguments.h"

#include <stdlib.h>

#include "adminsrv/ctl/commands/table.h"
#include "common/base/clock.h"
#include "common/base/mem.h"

const struct ctl_option ctl_global_options[] = {
    { "--json", CTL_SWITCH, NULL, "print JSON, for scripts" },
    { "--config FILE", CTL_TEXT, NULL, "the broker's config.json, if it is not found by itself" },
    { "--data DIR", CTL_TEXT, NULL, "the data directory, if the broker was started with -data" },
    { "--socket PATH", CTL_TEXT, NULL, "the ctl socket itself" },
    { "--help", CTL_SWITCH, NULL, "print help, on a command if one is named" },
    { "--version", CTL_SWITCH, NULL, "print the version" },
    { 0 },
};

static const struct ctl_option *find_option(const struct ctl_option *option, struct bytes name)
{
    for (; option && option->usage; option++) {
        if (bytes_equal(bytes_of(option->usage + 2, strcspn(option->usage + 2, " ")), name))
            return option;
    }
    return NULL;
}

/* Reads up to twelve digits, and returns what follows them; NULL if there are none. */
static const char *read_number(const char *text, int64_t *number)
{
    size_t digits = strspn(text, "0123456789");
    *number = strtoll(text, NULL, 10);
    return digits && digits <= 12 ? text + digits : NULL;
}

static bool read_time(const char *text, int64_t direction, int64_t *utc_ms)
{
    static const struct {
        const char *suffix;
        int64_t seconds;
    } units[] = { { "s", 1 }, { "m", 60 }, { "h", 3600 }, { "d", 86400 } };
    int64_t count;
    const char *suffix = read_number(text, &count);
    for (size_t i = 0; suffix && count <= INT32_MAX && i < ARRAY_LEN(units); i++) {
        if (strcmp(suffix, units[i].suffix) == 0) {
            *utc_ms = clock_utc_ms() + direction * count * units[i].seconds * 1000;
            return true;
        }
    }
    return clock_parse(text, utc_ms);
}

static bool store_value(struct ctl_call *call, const struct ctl_option *option, const char *name,
                        const char *text)
{
    struct json_object *old = jsonx_get(call->options, name);
    int64_t number;
    if (old && option->value != CTL_TEXTS)
        return ctl_misuse(call, "--%s is given twice", name);
    switch (option->value) {
    case CTL_SWITCH:
        jsonx_set_bool(call->options, name, true);
        break;
    case CTL_TEXT:
        jsonx_set(call->options, name, json_object_new_string(text));
        break;
    case CTL_TEXTS:
        json_object_array_add(old ? old : jsonx_set(call->options, name, json_object_new_array()),
                              json_object_new_string(text));
        break;
    case CTL_NUMBER:
        text = read_number(text, &number);
        if (!text || *text)
            return ctl_misuse(call, "--%s takes a whole number", name);
        jsonx_set_int(call->options, name, number);
        break;
    case CTL_PAST:
    case CTL_FUTURE:
        if (!read_time(text, option->value == CTL_PAST ? -1 : 1, &number))
            return ctl_misuse(call, "--%s takes 90s, 15m, 12h, 30d or 2030-01-31T12:00:00Z", name);
        jsonx_set(call->options, name,
                  json_object_new_string(clock_format(number, (char[CLOCK_TEXT_MAX]){ 0 })));
        break;
    }
    if (option->field)
        jsonx_set(call->fields, option->field, json_object_get(jsonx_get(call->options, name)));
    return true;
}

/* Reads the option that *next points at, and moves past it and its value. */
static bool take_option(struct ctl_call *call, char ***next)
{
    const char *word = *(*next)++;
    const char *start = strcmp(word, "-h") == 0 ? "help" : word + (word[1] == '-' ? 2 : 1);
    struct bytes name = bytes_of(start, strcspn(start, "="));
    const struct ctl_option *option = find_option(ctl_global_options, name);
    if (!option && call->command)
        option = find_option(call->command->options, name);
    if (!option)
        return ctl_misuse(call, "unknown option %s", word);

    const char *value = start[name.len] ? start + name.len + 1 : NULL;
    if (option->value == CTL_SWITCH && value)
        return ctl_misuse(call, "%s takes no value", option->usage);
    if (option->value != CTL_SWITCH && !value && !**next)
        return ctl_misuse(call, "%s lacks its value", option->usage);
    if (!value)
        value = option->value == CTL_SWITCH ? "" : *(*next)++;
    char *own_name = bytes_dup(name);
    bool ok = store_value(call, option, own_name, value);
    free(own_name);
    return ok;
}

/* "-" is standard input, and "-5" a payload. */
static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] && !strchr("0123456789.", word[1]);
}

/* Sets the command that words begin with, and returns how many of them name it. */
static size_t find_command(struct ctl_call *call, char **words)
{
    const struct ctl_command *alone = NULL;
    const struct ctl_command *first = NULL;
    for (const struct ctl_command *c = ctl_command_after(NULL); c; c = ctl_command_after(c)) {
        if (!ctl_command_in_group(c, words[0]))
            continue;
        const char *verb = strchr(c->name, ' ');
        if (verb && words[1] && strcmp(verb + 1, words[1]) == 0) {
            call->command = c;
            return 2;
        }
        alone = verb ? alone : c;
        first = first ? first : c;
    }
    call->command = alone ? alone : !words[1] || is_option(words[1]) ? first : NULL;
    return call->command ? 1 : 0;
}

static bool check_operand_count(struct ctl_call *call)
{
    const char *usage = call->command->operands ? call->command->operands : "";
    size_t least = 0;
    size_t most = 0;
    for (const char *word = usage; *word; word += strspn(word, " ")) {
        least += *word != '[';
        most++;
        word += strcspn(word, " ");
    }
    if (call->operand_count >= least && (call->operand_count <= most || strstr(usage, "...")))
        return true;
    return ctl_misuse(call, "%s takes %s", call->command->name, *usage ? usage : "no operand");
}

bool ctl_parse_arguments(struct ctl_call *call, int argc, char **argv)
{
    char **next = argv + (argc > 0);
    while (*next && is_option(*next)) {
        if (!take_option(call, &next))
            return false;
    }
    if (*next && strcmp(*next, "help") == 0) {
        jsonx_set_bool(call->options, "help", true);
        next++;
    }
    char **name = next;
    size_t words = *name ? find_command(call, name) : 0;
    if (*name && !words)
        return ctl_misuse(call, "unknown command: %s %s", name[0], name[1] ? name[1] : "");

    bool options_ended = false;
    for (next += words; *next;) {
        if (!options_ended && strcmp(*next, "--") == 0) {
            options_ended = true;
            next++;
        } else if (options_ended || !is_option(*next)) {
            call->operands[call->operand_count++] = *next++;
        } else if (!take_option(call, &next)) {
            return false;
        }
    }
    call->json = ctl_given(call, "json");
    if (ctl_given(call, "help") && words == 1 && strchr(call->command->name, ' ')) {
        call->command = NULL;
        call->operands[0] = *name;
        call->operand_count = 1;
    }
    if (ctl_given(call, "help") || ctl_given(call, "version"))
        return true;
    return call->command ? check_operand_count(call) : ctl_misuse(call, "no command given");
}
