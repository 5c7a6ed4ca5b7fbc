/* adminsrv's work between requests: it collects brokerd's events, samples the figures, writes the
 * history and has alerts mailed. */
#pragma once

struct json_object;
struct adm_app;
struct adm_monitor;

/* Borrows app, whose other parts must be there. */
struct adm_monitor *adm_monitor_start(struct adm_app *app);
void adm_monitor_stop(struct adm_monitor *monitor);

/* These block on brokerd, and suit any thread. */

/* The reply to GET stats, as of now. The caller owns it. */
struct json_object *adm_monitor_stats(struct adm_monitor *monitor);
/* Brings admin.db up to date with brokerd's events, short of working off a backlog. */
void adm_monitor_collect(struct adm_monitor *monitor);
/* The same before a stop. If brokerd is stopping too, it waits some seconds for its last events. */
void adm_monitor_collect_last(struct adm_monitor *monitor);
