/* A daemon's ties to whoever runs it: a terminal, the launcher or systemd. Loop thread only. */
#pragma once

#include <uv.h>

#include "common/config/environment.h"

struct service;

/* Calls stop once, from the loop, on SIGTERM or SIGINT, or when the launcher asks or vanishes.
 * Feeds systemd's watchdog from the loop, so a loop that hangs is noticed. It keeps the loop
 * alive until service_close(). */
struct service *service_open(uv_loop_t *loop, void (*stop)(void *context), void *context);
/* Start-up is over: the listeners are bound, or being waited for. Once only. */
void service_ready(struct service *service);
/* May be called from stop. The memory goes as the loop runs out. */
void service_close(struct service *service);

/* How the launcher tells a child of the pipe between them: the variable holds the descriptor. The
 * child writes one byte when ready, and stops at end of file. */
#define SERVICE_PIPE_VARIABLE ENVIRONMENT_LAUNCHER_PIPE
