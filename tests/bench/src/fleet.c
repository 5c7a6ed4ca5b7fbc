#include "tests/bench/src/fleet.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "common/mqtt/encode.h"
#include "tests/bench/src/pacer.h"

enum {
    RETRY_NS = 250000000,
    /* A TLS handshake costs this program a millisecond or more. Were all begun in one turn, none
     * would get further until all had, and by then the broker would have given up on them. */
    ATTEMPTS_PER_TURN = 64,
    FILTERS_PER_PACKET = 100,
    FILTER_MAX = 1100,
};

struct member {
    struct client client;
    struct list_node waiting;
    uint64_t first_try_ns;
    uint64_t next_try_ns;
};

struct fleet {
    struct run *run;
    void *context;
    struct member *members;
    uint32_t count;
    uint32_t connecting;
    uint32_t online; /* or leaving */
    uint64_t retries;
    uint64_t gap_ns; /* between attempts */
    uint64_t next_slot_ns;
    struct list waiting; /* to connect, soonest first */
    const char *last_refusal;
    struct histogram login_ns;
};

static void on_moved(struct client *client, enum client_state from, const char *why)
{
    struct fleet *fleet = client->context;
    struct member *member = CONTAINER_OF(client, struct member, client);
    if (from == CLIENT_LEAVING) {
        fleet->online--;
        return;
    }
    fleet->connecting--;
    if (client->state == CLIENT_ONLINE) {
        fleet->online++;
        histogram_add(&fleet->login_ns, uv_hrtime() - member->first_try_ns);
        return;
    }
    fleet->retries++;
    fleet->last_refusal = why;
    member->next_try_ns = uv_hrtime() + RETRY_NS;
    list_append(&fleet->waiting, &member->waiting);
}

struct fleet *fleet_new(struct run *run, uint32_t count, uint32_t publishers,
                        const struct client_handler *handler, void *context)
{
    struct fleet *fleet = mem_zalloc(sizeof *fleet);
    fleet->run = run;
    fleet->context = context;
    fleet->count = count;
    fleet->members = mem_zalloc(count * sizeof *fleet->members);
    /* A load has one or two clients for each of its N. */
    uint32_t first = count > run->options->clients ? 2 * run->first : run->first;
    for (uint32_t i = 0; i < count; i++)
        fleet->members[i].client = (struct client){
            .run = run,
            .endpoint = i < publishers ? &run->for_publishers : &run->for_subscribers,
            .handler = handler,
            .context = fleet,
            .index = i,
            .number = first + i,
            .moved = on_moved,
        };
    return fleet;
}

struct client *fleet_client(struct fleet *fleet, uint32_t index)
{
    return &fleet->members[index].client;
}

void *fleet_context(const struct client *client)
{
    return ((struct fleet *)client->context)->context;
}

static void start_attempts(struct fleet *fleet, uint32_t at_once, bool persistent)
{
    uint64_t now_ns = uv_hrtime();
    for (unsigned begun = 0;
         fleet->waiting.first && fleet->connecting < at_once && !fleet->run->failed; begun++) {
        if (begun == ATTEMPTS_PER_TURN) {
            fleet->run->hurried = true;
            return;
        }
        struct member *member = CONTAINER_OF(fleet->waiting.first, struct member, waiting);
        if (member->next_try_ns > now_ns || fleet->next_slot_ns > now_ns)
            return;
        /* Slots that went unused are not made up for, beyond the pacer's own coarseness. */
        uint64_t earliest_ns = now_ns - 2 * (uint64_t)PACER_TICK_NS;
        if (fleet->next_slot_ns < earliest_ns)
            fleet->next_slot_ns = earliest_ns;
        fleet->next_slot_ns += fleet->gap_ns;
        list_shift(&fleet->waiting);
        if (!member->first_try_ns)
            member->first_try_ns = now_ns;
        fleet->connecting++;
        client_connect(&member->client, persistent);
    }
}

static bool connect_all(struct fleet *fleet, uint32_t at_once, bool persistent)
{
    struct run *run = fleet->run;
    struct patience patience = { 0 };
    fleet->last_refusal = "the broker does not answer";
    for (uint32_t i = 0; i < fleet->count; i++)
        list_append(&fleet->waiting, &fleet->members[i].waiting);
    while (fleet->online < fleet->count &&
           run_persists(run, &patience, "connected", fleet->online)) {
        start_attempts(fleet, at_once, persistent);
        run_turn(run);
    }
    if (fleet->online < fleet->count)
        run_fail(run, "only %" PRIu32 " of %" PRIu32 " clients got in: %s", fleet->online,
                 fleet->count, fleet->last_refusal);
    return !run->failed;
}

bool fleet_connect(struct fleet *fleet, uint32_t at_once)
{
    return connect_all(fleet, at_once, fleet->run->options->persistent);
}

bool fleet_connect_evenly(struct fleet *fleet, uint32_t per_second)
{
    struct pacer *pacer = pacer_new(&fleet->run->loop, uv_hrtime());
    fleet->gap_ns = (uint64_t)(NS_PER_S / per_second);
    bool connected = fleet_connect(fleet, fleet->count);
    pacer_free(pacer);
    return connected;
}

void fleet_report_logins(const struct fleet *fleet)
{
    run_report_count(fleet->run, "retries", fleet->retries);
    run_report_latency(fleet->run, &fleet->login_ns);
}

/* A broker that is slow to hang up is no failure. */
static void leave_all(struct fleet *fleet)
{
    struct patience patience = { 0 };
    for (uint32_t i = 0; i < fleet->count && !fleet->run->failed; i++)
        client_leave(&fleet->members[i].client);
    while (fleet->online && run_persists(fleet->run, &patience, "leaving", fleet->online))
        run_turn(fleet->run);
    for (uint32_t i = 0; i < fleet->count; i++)
        client_drop(&fleet->members[i].client);
    fleet->online = 0;
}

void fleet_free(struct fleet *fleet)
{
    const struct options *options = fleet->run->options;
    leave_all(fleet);
    if (options->persistent && !options->keep && !fleet->run->failed) {
        connect_all(fleet, FLEET_GENTLY, false);
        leave_all(fleet);
    }
    free(fleet->members);
    free(fleet);
}

/* Filters that share levels and wildcards with the busy topics, so that a broker must look at
 * their branches, and that then miss. */
static void add_decoy(struct buf *filters, const struct options *options, uint32_t index,
                      uint32_t number)
{
    static const struct {
        const char *before;
        const char *after;
    } shapes[] = { { "+/plant", "/#" }, { "+/+/line", "/+" }, { "+/+/+/+", "" } };
    char filter[FILTER_MAX];
    uint8_t qos = (uint8_t)options->qos;
    (void)snprintf(filter, sizeof filter, "%s/%s/x%" PRIu32 "-%" PRIu32 "%s", options->prefix,
                   shapes[number % ARRAY_LEN(shapes)].before, index, number,
                   shapes[number % ARRAY_LEN(shapes)].after);
    mqtt_filter_add(filters, bytes_str(filter), &qos);
}

void fleet_subscribe(struct fleet *fleet, uint32_t index, const char *format, ...)
{
    const struct options *options = fleet->run->options;
    struct client *client = fleet_client(fleet, index);
    char filter[FILTER_MAX];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(filter, sizeof filter, format, arguments);
    va_end(arguments);

    struct buf filters = { 0 };
    uint8_t qos = (uint8_t)options->qos;
    mqtt_filter_add(&filters, bytes_str(filter), &qos);
    for (uint32_t number = 1; number <= options->filters; number++) {
        if (number % FILTERS_PER_PACKET == 0) {
            client_subscribe(client, buf_bytes(&filters));
            filters.len = 0;
        }
        add_decoy(&filters, options, client->number, number);
    }
    client_subscribe(client, buf_bytes(&filters));
    buf_deinit(&filters);
}

bool fleet_await_subscriptions(struct fleet *fleet)
{
    struct run *run = fleet->run;
    struct patience patience = { 0 };
    for (;;) {
        uint64_t unanswered = 0;
        for (uint32_t i = 0; i < fleet->count; i++)
            unanswered += fleet->members[i].client.unanswered;
        if (!unanswered)
            return !run->failed;
        if (!run_persists(run, &patience, "subscriptions awaited", unanswered)) {
            run_fail(run, "the broker does not answer SUBSCRIBE");
            return false;
        }
        run_turn(run);
    }
}
