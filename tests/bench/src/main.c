/* elxmqttbench: a load generator for any MQTT broker. */
#include "common/platform/os.h"
#include "tests/bench/src/loads.h"

enum status { STATUS_SOUND, STATUS_UNSOUND, STATUS_USAGE, STATUS_FAILED };

static const struct load {
    const char *name;
    void (*run)(struct run *run);
    const char *help;
} loads[] = {
    { "pairs", load_pairs, "N publishers, each with a subscriber of its own" },
    { "tree", load_tree, "the same on deep topics and wildcard filters; add --filters" },
    { "fanout", load_fanout, "one publisher to N subscribers" },
    { "fanin", load_fanin, "N publishers to one subscriber" },
    { "shared", load_shared, "N publishers to a shared subscription of --members" },
    { "retained", load_retained, "one subscription replays --messages retained messages" },
    { "fill", load_fill, "leaves --messages waiting for N absent sessions" },
    { "drain", load_drain, "those sessions return and take them" },
    { "idle", load_idle, "N silent connections with a subscription each" },
    { "storm", load_storm, "N clients connect at once, and retry when turned away" },
};

static void print_help(void)
{
    puts("Usage: elxmqttbench LOAD [OPTION]...\n"
         "Loads an MQTT broker, and checks that each message arrives once and in order.\n\nLoads:");
    for (size_t i = 0; i < ARRAY_LEN(loads); i++)
        printf("  %-21s %s\n", loads[i].name, loads[i].help);
    puts("\nOptions:");
    options_describe(stdout);
    puts("\nExamples:\n"
         "  elxmqttbench pairs --qos 1 --username dev --password secret123 --pid $(pidof brokerd)\n"
         "  elxmqttbench fanout --clients 500 --rate 100 --url ws://localhost:8567/mqtt --json\n\n"
         "Exit status: 0 all arrived; 1 loss, doubling or disorder; 2 bad usage; 3 could not run.");
}

static void print_table(struct json_object *object)
{
    json_object_object_foreach (object, key, value) {
        if (json_object_is_type(value, json_type_object)) {
            printf("%s\n", key);
            json_object_object_foreach (value, inner_key, inner)
                printf("  %-20s %14s\n", inner_key, json_object_get_string(inner));
        } else {
            printf("%-22s %14s\n", key, value ? json_object_get_string(value) : "unknown");
        }
    }
}

static enum status report(const struct run *run)
{
    if (run->failed) {
        (void)fprintf(stderr, "elxmqttbench: %s\n", run->fault.message);
        return run->fault.code == FAULT_UNAVAILABLE ? STATUS_FAILED : STATUS_USAGE;
    }
    if (run->options->json)
        printf("%.*s\n", BYTES_ARG(jsonx_print(run->result)));
    else
        print_table(run->result);
    if (json_object_get_boolean(jsonx_get(run->result, "benchIsBottleneck")))
        (void)fputs("elxmqttbench: this program used a whole core: the broker may be faster than "
                    "the rate and the latency say\n",
                    stderr);
    return run->unsound ? STATUS_UNSOUND : STATUS_SOUND;
}

static enum status execute(const struct load *load, const struct options *options)
{
    struct run run;
    os_prepare_process();
    run_init(&run, options);
    if (!run.failed)
        load->run(&run);
    enum status status = report(&run);
    run_deinit(&run);
    return status;
}

static enum status misused(const char *what, const char *why)
{
    (void)fprintf(stderr, "elxmqttbench: %s%s; see --help\n", what, why);
    return STATUS_USAGE;
}

int main(int argc, char **argv)
{
    struct options options;
    struct fault fault;
    if (!options_parse(&options, argc, argv, &fault))
        return misused(fault.message, "");
    if (options.help) {
        print_help();
        return STATUS_SOUND;
    }
    if (options.version) {
        puts("elxmqttbench " ELX_VERSION);
        return STATUS_SOUND;
    }
    if (!options.load)
        return misused("name a load, such as pairs", "");
    options.progress |= uv_guess_handle(fileno(stderr)) == UV_TTY;
    for (size_t i = 0; i < ARRAY_LEN(loads); i++)
        if (strcmp(options.load, loads[i].name) == 0)
            return execute(&loads[i], &options);
    return misused(options.load, ": unknown load");
}
