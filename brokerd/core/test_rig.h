/* A core with no sockets, clock or disk: tests play its clients, and say when time passes and
 * when the journal is committed. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "brokerd/core/connection.h"
#include "brokerd/core/core.h"
#include "brokerd/core/layers.h"
#include "brokerd/core/store.h"
#include "brokerd/store/lookup.h"
#include "brokerd/store/overlay.h"
#include "common/mqtt/encode.h"
#include "common/text/log.h"

struct peer {
    struct bk_client *client; /* NULL once the core has closed the connection */
    struct buf inbox;
    size_t read;
    size_t room; /* in its socket */
    bool paused;
};

struct rig {
    struct bk_core *core;
    struct bk_events *events;
    struct bk_journal journal;
    struct bk_overlay disk;
    int64_t now_ms;
    int64_t due_ms;                   /* as the last flush asked */
    void (*enable)(struct rig *rig);  /* if set, sees each new core before it has a journal */
    void (*prepare)(struct rig *rig); /* if set, sees each new core before it is restored */
};

static inline size_t rig_write(void *conn, const struct bytes *parts, size_t count)
{
    struct peer *peer = conn;
    size_t taken = 0;
    for (size_t i = 0; i < count; i++) {
        size_t len = parts[i].len < peer->room ? parts[i].len : peer->room;
        buf_append(&peer->inbox, bytes_of(parts[i].ptr, len));
        peer->room -= len;
        taken += len;
    }
    return taken;
}

static inline void rig_pause(void *conn, bool paused)
{
    ((struct peer *)conn)->paused = paused;
}

static inline void rig_close(void *conn)
{
    ((struct peer *)conn)->client = NULL;
}

static inline struct bytes rig_no_certificate(void *conn)
{
    (void)conn;
    return BYTES("");
}

static inline void rig_got_connect(void *conn)
{
    (void)conn;
}

static inline bool rig_unsynchronized(void)
{
    return false;
}

static inline bool rig_banned(void *context, const struct bk_login *who)
{
    (void)context;
    (void)who;
    return false;
}

static inline enum reason rig_any_name(void *context, enum bk_source source, struct bytes name)
{
    (void)source;
    (void)context, (void)name;
    return REASON_NONE;
}

static inline bool rig_not_revoked(void *context, struct bytes certificate_id)
{
    (void)context, (void)certificate_id;
    return false;
}

static inline bool rig_no_user(void *context, uint64_t user_id, struct bytes name,
                               struct rights **rights, bool *enabled)
{
    (void)context, (void)user_id, (void)name;
    *rights = NULL;
    *enabled = false;
    return false;
}

static inline uint64_t rig_no_user_id(void *context, struct bytes name)
{
    (void)context;
    (void)name;
    return 0;
}

/* Everyone is let in at once, with every right, under the user name given. */
static inline void *rig_login(void *context, const struct bk_login *login, bk_login_done_fn *done,
                              void *waiter)
{
    (void)context;
    struct bk_login_result result = { .identity = { BK_SOURCE_HTTP, 0, login->username,
                                                    rights_superuser() } };
    done(waiter, &result);
    rights_unref(result.identity.rights);
    return NULL;
}

static inline bool rig_source_active(void *context, enum bk_source source)
{
    (void)context;
    return source == BK_SOURCE_HTTP;
}

/* Ends the turn, and any that it leaves work for. */
static inline void rig_flush(struct rig *rig)
{
    do
        rig->due_ms = bk_core_flush(rig->core);
    while (rig->due_ms <= rig->now_ms);
}

static inline void rig_pass(struct rig *rig, int64_t ms)
{
    rig->now_ms += ms;
    bk_core_set_time(rig->core, rig->now_ms, rig->now_ms + 1800000000000);
    rig_flush(rig);
}

/* As the store would, with every change so far on the disk. */
static inline void rig_answer_reads(struct rig *rig)
{
    rig->journal.applied = rig->journal.written;
    bk_lookup(NULL, 0, &rig->disk, true, &rig->journal.reads);
    rig->journal.reads.answered = rig->journal.reads.list.len;
}

/* Goes on for as long as the core has anything to read back. */
static inline void rig_commit(struct rig *rig)
{
    rig_flush(rig);
    do {
        assert_true(bk_overlay_add(&rig->disk, buf_bytes(&rig->journal.pending)));
        rig->journal.pending.len = 0;
        rig->journal.committed = rig->journal.written;
        rig->journal.failing = false;
        rig_answer_reads(rig);
        bk_core_store_progressed(rig->core, NULL);
        rig_flush(rig);
    } while (rig->journal.reads.list.len);
}

/* Starts a core on what the disk holds. A zeroed rig has an empty one. */
static inline void rig_start(struct rig *rig)
{
    static const struct bk_io io = { .write = rig_write,
                                     .pause = rig_pause,
                                     .close = rig_close,
                                     .certificate_name = rig_no_certificate,
                                     .got_connect = rig_got_connect,
                                     .certificate_id = rig_no_certificate,
                                     .revoked = rig_not_revoked,
                                     .clock_synchronized = rig_unsynchronized };
    static const struct bk_authenticator auth = { .begin = rig_login,
                                                  .source_active = rig_source_active,
                                                  .find_user = rig_no_user,
                                                  .find_user_id = rig_no_user_id,
                                                  .name_refusal = rig_any_name,
                                                  .banned = rig_banned };
    log_setup("test", LOG_LEVEL_ERROR, LOG_FORMAT_TEXT);
    rig->events = bk_events_new();
    rig->core = bk_core_new(&io, &auth, rig->events, 7);
    rig_pass(rig, 1);
    if (rig->enable)
        rig->enable(rig);
    bk_core_begin_restore(rig->core, &rig->journal);
    if (rig->prepare)
        rig->prepare(rig);
    struct bk_change *changes = bk_overlay_sorted(&rig->disk);
    for (size_t i = 0; i < rig->disk.net_count; i++) {
        struct bk_record record;
        assert_true(bk_change_decode(&changes[i], &record));
        if (record.kind != BK_RECORD_CHUNK)
            bk_core_restore(rig->core, &record);
    }
    free(changes);
    bk_core_finish_restore(rig->core);
    rig_commit(rig);
}

/* Ends the core as a crash would: what was not committed is gone. */
static inline void rig_crash(struct rig *rig)
{
    bk_core_free(rig->core);
    bk_events_free(rig->events);
    buf_deinit(&rig->journal.pending);
    rig->journal = (struct bk_journal){ 0 };
}

static inline void rig_end(struct rig *rig)
{
    rig_crash(rig);
    bk_overlay_deinit(&rig->disk);
}

/* Sends what has been encoded in packet, and frees that. */
static inline void peer_send(struct peer *peer, struct buf *packet)
{
    if (peer->client)
        bk_connection_received(peer->client, buf_bytes(packet));
    buf_deinit(packet);
}

/* Takes the next packet that the peer has been sent whole, if there is one. */
static inline bool peer_next(struct peer *peer, struct mqtt_frame *frame)
{
    bool whole =
        mqtt_frame(bytes_skip(buf_bytes(&peer->inbox), peer->read), frame) == MQTT_FRAME_WHOLE;
    peer->read += whole ? frame->size : 0;
    return whole;
}

static inline void peer_forget(struct peer *peer)
{
    if (peer->client)
        bk_connection_lost(peer->client, REASON_CONNECTION_CLOSED, NULL);
    buf_deinit(&peer->inbox);
    *peer = (struct peer){ 0 };
}

/* Sends a 5.0 CONNECT, filling in the version and the session expiry. */
static inline void peer_connect(struct rig *rig, struct peer *peer, struct mqtt_connect connect,
                                uint32_t expiry_s)
{
    peer_forget(peer);
    peer->room = SIZE_MAX;
    peer->client = bk_connection_open(rig->core, peer, &(struct address){ 0 }, 0);
    struct buf properties = { 0 };
    struct buf packet = { 0 };
    buf_append(&properties, connect.properties.encoded);
    mqtt_add_number(&properties, MQTT_PROP_SESSION_EXPIRY, expiry_s);
    connect.version = MQTT_V5;
    connect.properties.encoded = buf_bytes(&properties);
    mqtt_encode_connect(&packet, &connect);
    peer_send(peer, &packet);
    buf_deinit(&properties);
}

/* options is NULL to unsubscribe. */
static inline void peer_subscribe(struct peer *peer, const char *filter, const uint8_t *options)
{
    struct buf items = { 0 };
    struct buf packet = { 0 };
    mqtt_filter_add(&items, bytes_str(filter), options);
    mqtt_encode_list(&packet, options ? MQTT_SUBSCRIBE : MQTT_UNSUBSCRIBE, MQTT_V5,
                     &(struct mqtt_list){ .packet_id = 1, .items = buf_bytes(&items) });
    peer_send(peer, &packet);
    buf_deinit(&items);
}

static inline void peer_publish(struct peer *peer, struct mqtt_publish publish)
{
    struct buf packet = { 0 };
    mqtt_encode_publish(&packet, MQTT_V5, &publish);
    peer_send(peer, &packet);
}

static inline void peer_ack(struct peer *peer, enum mqtt_type type, uint16_t packet_id)
{
    struct buf packet = { 0 };
    mqtt_write_ack(buf_extend(&packet, 4), type, packet_id, false, 0);
    peer_send(peer, &packet);
}
