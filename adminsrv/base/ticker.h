/* A thread that calls one function again and again, with a pause between the calls. */
#pragma once

struct adm_ticker;

struct adm_ticker *adm_ticker_start(int pause_ms, void (*tick)(void *context), void *context);
/* Waits for a call that is under way. */
void adm_ticker_stop(struct adm_ticker *ticker);
