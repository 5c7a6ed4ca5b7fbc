/* A broker without sockets, clock or disk: the core on the unit tests' rig, and real bridges.
 *
 *   world.c    starting, storing, restarting, and the checks at the end
 *   guest.c    the far end of each connection, which checks all that it is sent
 *   logins.c   the users
 *   script.c   turns an input into what happens to all of these */
#pragma once

#include "brokerd/app/broker.h"
#include "brokerd/bridge/stream.h"
#include "brokerd/core/test_invariants.h"
#include "brokerd/net/dial.h"
#include "proto-ipc/model/section.h"
#include "tests/fuzz/fuzz.h"

enum { CLIENT_GUESTS = 4, BRIDGE_GUEST = CLIENT_GUESTS, GUESTS };

/* Some users may neither read nor write this topic. Their payloads are made of the mark. */
#define SECRET_TOPIC "secret"
enum { RESTRICTED_MARK = 'r' };

/* A packet that a guest has yet to answer. */
struct owed {
    enum mqtt_type type; /* of the answer */
    uint16_t packet_id;
};

struct guest {
    struct peer peer;         /* first, as the rig takes the connection for it */
    struct bk_stream *stream; /* in place of peer.client, for the far end of a bridge */
    struct buf owed;
    struct buf in_flight; /* uint16_t: ids of the messages that it has not finished with */
    size_t piece;         /* it sends so many bytes at a time, or all at once if 0 */
    uint16_t window;
    uint8_t version;
    bool restricted;
    bool unruly; /* it has sent something that its own records do not follow */
    bool greeted;
    bool dismissed;
};

struct world {
    struct rig rig;
    struct bk_broker broker;
    struct guest guests[GUESTS];
    bool unruly;      /* it has been given what the guests know nothing of */
    bool stays_up;    /* scripts may not restart it */
    size_t warnings;  /* that were logged */
    struct buf batch; /* changes on their way to the disk */
    uint64_t batch_end;

    /* What users.json would hold. */
    struct broker_settings settings;
    bool has_rules;
    const struct bridge_configs *bridges;
    uint64_t generation; /* of the built-in users, who are deleted and made anew together */

    struct list logins; /* that wait for their verdict */
    const struct bk_dial_handler *dial;
    void *dial_context;
};

extern struct world world;

/* world.c */

/* Starts on a disk that holds these changes, all of them creations. */
void world_start(struct bytes changes);
/* Checks that everything is given back. */
void world_end(void);
/* Checks that the next start finds nothing wrong with the disk. */
void world_restart(bool cleanly);
/* Finishes the commit that is under way, and begins the next. */
void world_advance_store(void);
void world_commit(void);
void world_replace_store(void);
/* The model of a section of users.json. */
const void *world_section(enum section section, const char *text);
void world_set_rules(bool has_rules);
/* configs is borrowed for good. */
void world_set_bridges(const struct bridge_configs *configs);
/* Fires the loop's timers, however far off they are. */
void world_fire_timers(void);

/* guest.c */

size_t guest_write(void *conn, const struct bytes *parts, size_t count);
/* Sends what has been encoded in packet, and frees that. */
void guest_send(struct guest *guest, struct buf *packet);
/* Answers the oldest count packets, with code where the answer has room for one. */
void guest_answer(struct guest *guest, size_t count, uint8_t code);
void guest_leave(struct guest *guest);

/* logins.c */

enum { LOGIN_USERS = 6 };

/* A login with a password waits for logins_finish(). */
extern const struct bk_authenticator logins_authenticator;
const char *logins_name(size_t user);
bool logins_restricted(size_t user);
struct acl *logins_restricted_acl(void);
void logins_finish(void);
/* One of the changes that an administrator can make to users. */
void logins_change(struct bytes *in);

/* script.c */

void script_run(struct bytes script);
