/* elxmqttbench: a load generator for any MQTT broker. */
#include <stdlib.h>

#include "common/platform/os.h"
#include "tests/bench/src/loads.h"

enum status { STATUS_SOUND, STATUS_UNSOUND, STATUS_USAGE, STATUS_FAILED };

static const struct load {
    const char *name;
    void (*run)(struct run *run);
    const char *help;
    bool divides; /* its clients can be shared out among threads */
} loads[] = {
    { "pairs", load_pairs, "N publishers, each with a subscriber of its own", true },
    { "tree", load_tree, "the same on deep topics and wildcard filters; add --filters", true },
    { "fanout", load_fanout, "one publisher to N subscribers", false },
    { "fanin", load_fanin, "N publishers to one subscriber", false },
    { "shared", load_shared, "N publishers to a shared subscription of --members", false },
    { "retained", load_retained, "one subscription replays --messages retained messages", false },
    { "fill", load_fill, "leaves --messages waiting for N absent sessions", false },
    { "drain", load_drain, "those sessions return and take them", false },
    { "idle", load_idle, "N silent connections with a subscription each", true },
    { "storm", load_storm, "N clients connect at once, and retry when turned away", true },
};

static void print_help(void)
{
    puts("Usage: elxmqttbench LOAD [OPTION]...\n"
         "Loads an MQTT broker, and checks that each message arrives once and in order.\n\nLoads:");
    for (size_t i = 0; i < ARRAY_LEN(loads); i++)
        printf("  %-22s %s\n", loads[i].name, loads[i].help);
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
                printf("  %-28s %14s\n", inner_key, json_object_get_string(inner));
        } else {
            printf("%-30s %14s\n", key, value ? json_object_get_string(value) : "unknown");
        }
    }
}

/* One thread's part. */
struct share {
    const struct load *load;
    struct crew *crew;
    struct options options;
    uint32_t first;
    uv_thread_t thread;
    struct json_object *result;
    bool unsound;
};

static enum status report(const struct share *share)
{
    const struct crew *crew = share->crew;
    if (crew->failed) {
        (void)fprintf(stderr, "elxmqttbench: %s\n", crew->fault.message);
        return crew->fault.code == FAULT_UNAVAILABLE ? STATUS_FAILED : STATUS_USAGE;
    }
    if (share->options.json)
        printf("%.*s\n", BYTES_ARG(jsonx_print(share->result)));
    else
        print_table(share->result);
    if (json_object_get_boolean(jsonx_get(share->result, "benchIsBottleneck")))
        (void)fputs(
            "elxmqttbench: each thread of this program used a whole core: the broker may be "
            "faster than the rate and the latency say\n",
            stderr);
    return share->unsound ? STATUS_UNSOUND : STATUS_SOUND;
}

static void run_share(void *context)
{
    struct share *share = context;
    struct run run;
    run_init(&run, &share->options, share->crew, share->first);
    if (!run.failed)
        share->load->run(&run);
    share->result = json_object_get(run.result);
    share->unsound = run.unsound;
    run_deinit(&run);
}

/* How much of whole the threads before the one at index take. */
static uint32_t before(uint32_t whole, uint32_t index, const struct options *options)
{
    return (uint32_t)((uint64_t)whole * index / options->threads);
}

static enum status execute(const struct load *load, const struct options *options)
{
    struct crew crew;
    os_prepare_process();
    crew_init(&crew, options->threads);
    struct share *shares = mem_zalloc(crew.size * sizeof *shares);
    for (uint32_t i = 0; i < crew.size; i++) {
        struct share *share = &shares[i];
        *share = (struct share){ .load = load,
                                 .crew = &crew,
                                 .options = *options,
                                 .first = before(options->clients, i, options) };
        share->options.clients = before(options->clients, i + 1, options) - share->first;
        share->options.rate =
            before(options->rate, i + 1, options) - before(options->rate, i, options);
        share->options.progress &= i == 0;
        if (i && uv_thread_create(&share->thread, run_share, share))
            abort();
    }
    run_share(&shares[0]);
    for (uint32_t i = 1; i < crew.size; i++)
        uv_thread_join(&shares[i].thread);
    enum status status = report(&shares[0]);
    for (uint32_t i = 0; i < crew.size; i++)
        json_object_put(shares[i].result);
    free(shares);
    crew_deinit(&crew);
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
    for (size_t i = 0; i < ARRAY_LEN(loads); i++) {
        if (strcmp(options.load, loads[i].name) != 0)
            continue;
        if (options.threads > 1 && !loads[i].divides)
            return misused("--threads: only for pairs, tree, idle and storm", "");
        return execute(&loads[i], &options);
    }
    return misused(options.load, ": unknown load");
}
