/* Mails the problems that are due, from a thread of its own: a slow mail server delays nothing. */
#pragma once

struct adm_app;
struct adm_alerts;

/* Borrows app, and restores the alerts whose all-clear an earlier run still owed. */
struct adm_alerts *adm_alerts_start(struct adm_app *app);
void adm_alerts_stop(struct adm_alerts *alerts);
