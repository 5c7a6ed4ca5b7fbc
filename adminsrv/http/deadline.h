/* The time that a connection has to deliver a request. libmicrohttpd's own time-out starts anew
 * with every byte, so a sender could otherwise hold a thread for ever by never finishing.
 *
 * A connection is unidentified unless it is serving an authenticated request. Their number is
 * limited: past the limit the oldest is closed, so that a flood of them locks nobody out. */
#pragma once

#include <microhttpd.h>
#include <stdbool.h>

enum { ADM_IDLE_TIMEOUT_S = 30 };

struct adm_deadlines;
struct adm_state;

/* Starts a thread that cuts off the connections that are late. A first request may be an MQTT
 * client's upgrade, so its time is the connectTimeoutSeconds of state, which is borrowed. */
struct adm_deadlines *adm_deadlines_new(struct adm_state *state);
/* After the daemons have stopped. */
void adm_deadlines_free(struct adm_deadlines *deadlines);
/* For MHD_OPTION_NOTIFY_CONNECTION. A new connection's time runs at once. */
void adm_deadlines_notify(void *deadlines, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode what);

/* Both on the connection's thread. The second begins the wait for its next request, and makes it
 * unidentified again. */
void adm_deadline_lift(struct MHD_Connection *connection, bool known);
void adm_deadline_renew(struct MHD_Connection *connection);
/* After a reply's source has been at work: that time was not the client's idleness. */
void adm_deadline_restart_idle_time(struct MHD_Connection *connection);
