/* elxsimulation COUNT: drives that many connections through the core, with no socket and no disk,
 * and prints what they cost as JSON. Each has a subscription, a will and a keep-alive. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "brokerd/core/connection.h"
#include "brokerd/core/core.h"
#include "brokerd/core/store.h"
#include "common/base/mem.h"
#include "common/mqtt/encode.h"
#include "common/text/log.h"
#include "tests/bench/src/usage.h"

enum { EVENTS_PER_TURN = 256, KEEP_ALIVE_S = 60, MOST_CONNECTIONS = 10000000 };

struct simulation {
    struct bk_core *core;
    struct bk_journal journal;
    struct bk_client **clients; /* NULL once closed; an element's address is its connection */
    size_t count;
    int64_t now_ms;
    int64_t turn_began_ns;
    int64_t longest_turn_ns;
};

/* Of CPU, so that other work on the machine does not pass for a long turn. */
static int64_t cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static size_t take_all(void *conn, const struct bytes *parts, size_t count)
{
    (void)conn;
    size_t taken = 0;
    while (count--)
        taken += parts[count].len;
    return taken;
}

static void on_pause(void *conn, bool paused)
{
    (void)conn, (void)paused;
}

static void on_close(void *conn)
{
    *(struct bk_client **)conn = NULL;
}

static void on_connect(void *conn)
{
    (void)conn;
}

static struct bytes no_certificate(void *conn)
{
    (void)conn;
    return BYTES("");
}

static bool synchronized(void)
{
    return true;
}

static void *admit(void *rights, const struct bk_login *login, bk_login_done_fn *done, void *waiter)
{
    done(waiter,
         &(struct bk_login_result){ .identity = { BK_SOURCE_HTTP, 0, login->username, rights } });
    return NULL;
}

static bool banned(void *context, const struct bk_login *who)
{
    (void)context, (void)who;
    return false;
}

static enum reason name_refusal(void *context, enum bk_source source, struct bytes name)
{
    (void)context, (void)source, (void)name;
    return REASON_NONE;
}

/* The store commits each turn's changes at once. Returns when the core is next due. */
static int64_t end_turn(struct simulation *sim)
{
    sim->journal.committed = sim->journal.applied = sim->journal.written;
    sim->journal.pending.len = 0;
    bk_core_store_progressed(sim->core, NULL);
    int64_t due_ms = bk_core_flush(sim->core) - bk_core_now_ms(sim->core) + sim->now_ms;
    int64_t now_ns = cpu_ns();
    if (now_ns - sim->turn_began_ns > sim->longest_turn_ns)
        sim->longest_turn_ns = now_ns - sim->turn_began_ns;
    sim->turn_began_ns = now_ns;
    return due_ms;
}

static void pass(struct simulation *sim, int64_t ms)
{
    sim->now_ms += ms;
    bk_core_set_time(sim->core, sim->now_ms, sim->now_ms + 1800000000000);
    while (end_turn(sim) <= sim->now_ms)
        continue;
}

static void send_packets(struct simulation *sim, size_t i, struct buf *packets)
{
    if (sim->clients[i])
        bk_connection_received(sim->clients[i], buf_bytes(packets));
    buf_deinit(packets);
}

static void connect_one(struct simulation *sim, size_t i)
{
    char id[32];
    char status[48];
    char commands[48];
    (void)snprintf(id, sizeof id, "device-%zu", i);
    (void)snprintf(status, sizeof status, "fleet/%s/status", id);
    (void)snprintf(commands, sizeof commands, "fleet/%s/commands", id);
    struct buf packets = { 0 };
    struct buf filters = { 0 };
    mqtt_encode_connect(&packets,
                        &(struct mqtt_connect){
                            .version = MQTT_V311,
                            .clean_start = true,
                            .keep_alive_s = KEEP_ALIVE_S,
                            .client_id = bytes_str(id),
                            .has_username = true,
                            .username = BYTES("fleet"),
                            .has_will = true,
                            .will = { .topic = bytes_str(status), .payload = BYTES("offline") } });
    mqtt_filter_add(&filters, bytes_str(commands), &(uint8_t){ 1 });
    mqtt_encode_list(&packets, MQTT_SUBSCRIBE, MQTT_V311,
                     &(struct mqtt_list){ .packet_id = 1, .items = buf_bytes(&filters) });
    buf_deinit(&filters);
    sim->clients[i] = bk_connection_open(sim->core, &sim->clients[i], &(struct address){ 0 }, 0);
    send_packets(sim, i, &packets);
}

static void ping_one(struct simulation *sim, size_t i)
{
    struct buf packet = { 0 };
    mqtt_encode_bare(&packet, MQTT_PINGREQ, 0);
    send_packets(sim, i, &packet);
}

static void expect_connected(const struct simulation *sim, size_t expected)
{
    size_t count = 0;
    for (size_t i = 0; i < sim->count; i++)
        count += sim->clients[i] != NULL;
    size_t subscriptions = (size_t)bk_core_stats(sim->core).subscriptions;
    if (count == expected && subscriptions == expected)
        return;
    (void)fprintf(stderr, "%zu connections and %zu subscriptions, not %zu\n", count, subscriptions,
                  expected);
    exit(1);
}

/* After wait_ms every client acts, in an order that is no friend of the cache. */
static void phase(struct simulation *sim, const char *name, int64_t wait_ms,
                  void (*act)(struct simulation *, size_t))
{
    const uint64_t prime_above_any_count = 15485863;
    int64_t began_ns = sim->turn_began_ns = cpu_ns();
    sim->longest_turn_ns = 0;
    pass(sim, wait_ms);
    for (size_t i = 0; act && i < sim->count; i++) {
        act(sim, (size_t)(i * prime_above_any_count % sim->count));
        if (i % EVENTS_PER_TURN == 0)
            pass(sim, 0);
    }
    pass(sim, 0);
    pass(sim, 0);
    printf("\"%s\": {\"seconds\": %.4f, \"longestTurnMs\": %.2f}, ", name,
           (double)(cpu_ns() - began_ns) / 1e9, (double)sim->longest_turn_ns / 1e6);
    expect_connected(sim, act ? sim->count : 0);
}

static int64_t resident_bytes(void)
{
    struct usage usage = { 0 };
    usage_add(&usage, getpid());
    return usage.resident_bytes;
}

int main(int argc, char **argv)
{
    struct simulation sim = { .count = argc == 2 ? strtoul(argv[1], NULL, 10) : 0 };
    if (!sim.count || sim.count > MOST_CONNECTIONS) {
        (void)fprintf(stderr, "usage: elxsimulation COUNT, from 1 to %d\n", MOST_CONNECTIONS);
        return 2;
    }
    log_setup("simulation", LOG_LEVEL_ERROR, LOG_FORMAT_TEXT);
    struct rights *rights = rights_superuser();
    struct bk_events *events = bk_events_new();
    sim.clients = mem_zalloc(sim.count * sizeof(void *));
    sim.core = bk_core_new(
        &(struct bk_io){ .write = take_all,
                         .pause = on_pause,
                         .close = on_close,
                         .got_connect = on_connect,
                         .certificate_name = no_certificate,
                         .certificate_id = no_certificate,
                         .clock_synchronized = synchronized },
        &(struct bk_authenticator){
            .begin = admit, .banned = banned, .name_refusal = name_refusal, .context = rights },
        events, 1);
    bk_core_set_machine_memory(sim.core, os_memory_limit_bytes());
    bk_core_begin_restore(sim.core, &sim.journal);
    bk_core_finish_restore(sim.core);

    int64_t empty_bytes = resident_bytes();
    printf("{");
    phase(&sim, "connect", 1, connect_one);
    int64_t grown_bytes = resident_bytes() - empty_bytes - (int64_t)(sim.count * sizeof(void *));
    phase(&sim, "ping", (int64_t)KEEP_ALIVE_S * 1000, ping_one);
    phase(&sim, "silence", (int64_t)KEEP_ALIVE_S * 2000, NULL);
    phase(&sim, "reconnect", 1, connect_one);
    printf("\"bytesPerConnection\": %.0f}\n", (double)grown_bytes / (double)sim.count);

    bk_core_free(sim.core);
    bk_events_free(events);
    rights_unref(rights);
    buf_deinit(&sim.journal.pending);
    free(sim.clients);
    return 0;
}
