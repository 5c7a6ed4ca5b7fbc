#include "common/config/flags.h"

#include <stdio.h>

#include "common/base/mem.h"

#define FIELD(name) offsetof(struct flags, name)

static const struct flag {
    const char *name;
    const char *value; /* what its value is called; NULL for a switch */
    size_t offset;
    const char *help;
} table[] = {
    { "config", "FILE", FIELD(config), "config file (default: config.json beside the program)" },
    { "data", "DIR", FIELD(overrides.data_dir), "data directory" },
    { "mqtt", "ADDR", FIELD(overrides.mqtt), "MQTT over TCP, such as :1883; \"\" turns it off" },
    { "mqtts", "ADDR", FIELD(overrides.mqtts), "MQTT over TLS, such as :8883" },
    { "web", "ADDR", FIELD(overrides.web), "dashboard, API and /mqtt, such as :8567" },
    { "web-tls", "ADDR", FIELD(overrides.web_tls), "the same over HTTPS" },
    { "log-level", "LEVEL", FIELD(overrides.log_level), "debug, info, warn or error" },
    { "log-format", "FORMAT", FIELD(overrides.log_format), "text or json" },
    { "check", NULL, FIELD(check), "show and validate the configuration, and exit" },
    { "version", NULL, FIELD(version), "print the version and exit" },
    { "help", NULL, FIELD(help), "print this help and exit" },
};

static const struct flag *find_flag(struct bytes name)
{
    if (bytes_equal(name, BYTES("h")))
        name = BYTES("help");
    for (size_t i = 0; i < ARRAY_LEN(table); i++) {
        if (bytes_equal(name, bytes_str(table[i].name)))
            return &table[i];
    }
    return NULL;
}

bool flags_parse(struct flags *out, int argc, char **argv, struct fault *fault)
{
    *out = (struct flags){ 0 };
    for (int i = 1; i < argc; i++) {
        if (argv[i][0] != '-')
            return fault_set(fault, FAULT_INVALID_INPUT, "unexpected argument %s", argv[i]);
        const char *name = argv[i] + (argv[i][1] == '-' ? 2 : 1);
        size_t len = strcspn(name, "=");
        const struct flag *flag = find_flag(bytes_of(name, len));
        if (!flag)
            return fault_set(fault, FAULT_INVALID_INPUT, "unknown flag %s", argv[i]);

        void *field = (char *)out + flag->offset;
        if (!flag->value && name[len])
            return fault_set(fault, FAULT_INVALID_INPUT, "-%s takes no value", flag->name);
        if (!flag->value)
            *(bool *)field = true;
        else if (name[len])
            *(const char **)field = name + len + 1;
        else if (i + 1 < argc)
            *(const char **)field = argv[++i];
        else
            return fault_set(fault, FAULT_INVALID_INPUT, "-%s needs a value", flag->name);
    }
    return true;
}

void flags_print_help(void)
{
    for (size_t i = 0; i < ARRAY_LEN(table); i++) {
        int width = printf("  -%s %s", table[i].name, table[i].value ? table[i].value : "");
        printf("%*s%s\n", 22 - width, "", table[i].help);
    }
}
