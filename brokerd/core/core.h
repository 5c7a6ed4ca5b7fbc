/* MQTT without I/O: the core takes bytes and the time, and queues output and journal records. One
 * thread owns all of it. docs/architecture.md shows its layers.
 *
 * Whoever drives it sets the time, feeds it connections (connection.h), and ends each turn of its
 * loop with bk_core_flush(). Times are milliseconds of the broker's own clock unless they say UTC.
 */
#pragma once

#include "brokerd/base/events.h"
#include "brokerd/core/api/content.h"
#include "brokerd/core/api/io.h"
#include "brokerd/core/api/login.h"
#include "brokerd/core/api/stats.h"
#include "common/platform/os.h"
#include "proto-ipc/model/settings.h"

struct bk_core;

/* Borrows events. The core starts with the default settings. broker_id is random and not 0; a
 * stored one replaces it. */
struct bk_core *bk_core_new(const struct bk_io *io, const struct bk_authenticator *auth,
                            struct bk_events *events, uint64_t broker_id);
/* Disconnects every client. What is stored stays as a crash would leave it. */
void bk_core_stop(struct bk_core *core);
/* Closes what connections are left. Named receivers have been detached. */
void bk_core_free(struct bk_core *core);

/* Once, before the store is loaded. */
void bk_core_start_clock(struct bk_core *core, int64_t monotonic_ms, int64_t utc_ms,
                         struct os_boot boot);
/* What this process may use, which maxMemoryBytes follows by default. */
void bk_core_set_machine_memory(struct bk_core *core, uint64_t bytes);
/* What the I/O threads take of the budget. */
void bk_core_set_thread_memory(struct bk_core *core, uint64_t bytes);
void bk_core_set_time(struct bk_core *core, int64_t monotonic_ms, int64_t utc_ms);
/* The process has been standing still. What peers sent meanwhile is still to be read, so nobody is
 * closed for silence just yet. */
void bk_core_resumed(struct bk_core *core);
/* Runs the timers and tasks that are due, and writes to every client that has output. Returns when
 * it wants to be called again at the latest: BK_NEVER, or now if it left work for the next turn. */
int64_t bk_core_flush(struct bk_core *core);

/* Has task run at the end of the first turn from due_ms on, or sooner if it was due sooner. Running
 * a task ends both kinds of wait. Once the core is stopping every task is run at once, and must not
 * be deferred again. */
void bk_core_defer(struct bk_core *core, struct bk_task *task, int64_t due_ms);
/* Has it run when the store next makes progress, which is asked for. */
void bk_core_defer_for_store(struct bk_core *core, struct bk_task *task);
void bk_core_cancel(struct bk_core *core, struct bk_task *task);

/* How much work this turn has done; and whether work that began at that figure should now leave the
 * rest to the next turn. */
uint64_t bk_core_effort(const struct bk_core *core);
bool bk_core_effort_spent(const struct bk_core *core, uint64_t start);

int64_t bk_core_now_ms(const struct bk_core *core);
int64_t bk_core_utc_ms(const struct bk_core *core);
/* When a peer last heard at heard_ms has been silent for span_ms; see bk_core_resumed(). */
int64_t bk_core_silence_ends_ms(const struct bk_core *core, int64_t heard_ms, int64_t span_ms);
bool bk_core_stopping(const struct bk_core *core);
/* Names this broker in the paths of bridged messages. */
uint64_t bk_core_broker_id(const struct bk_core *core);
const struct broker_settings *bk_core_settings(const struct bk_core *core);
struct bk_stats bk_core_stats(const struct bk_core *core);

void bk_core_report(struct bk_core *core, const struct bk_event *event);
