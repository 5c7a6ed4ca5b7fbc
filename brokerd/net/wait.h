/* What a connection waits for: events on its socket, and a deadline. */
#pragma once

#include "brokerd/net/state.h"

/* Makes sure that a batch runs by due_ms, on the loop's clock. */
void bk_net_wake_by(struct bk_net *net, int64_t due_ms);
void bk_conn_set_deadline(struct bk_conn *conn, int64_t delay_ms);
void bk_conn_clear_deadline(struct bk_conn *conn);

void bk_conn_set_paused(struct bk_conn *conn, bool paused);
bool bk_conn_wants_input(const struct bk_conn *conn);
/* Asks the poller for the events that the connection now needs. */
void bk_conn_watch(struct bk_conn *conn);
void bk_conn_drop_socket(struct bk_conn *conn);
