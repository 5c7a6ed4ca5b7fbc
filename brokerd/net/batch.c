#include "brokerd/net/batch.h"

#include <stdlib.h>

#include "brokerd/net/phase.h"

static void on_closed(uv_handle_t *timer)
{
    struct bk_net *net = CONTAINER_OF(timer, struct bk_net, timer);
    if (net->poller)
        bk_poller_close(net->poller);
    heap_deinit(&net->deadlines);
    heap_deinit(&net->waiting_handshakes);
    heap_deinit(&net->stuck_handshakes);
    if (!net->hand_back)
        free(net->received);
    buf_deinit(&net->decrypted);
    buf_deinit(&net->gathered);
    buf_deinit(&net->wire);
    free(net);
}

void bk_net_begin(struct bk_net *net)
{
    if (!net->closing)
        net->handler->awake(net->context);
}

void bk_net_end(struct bk_net *net)
{
    while (net->dead) {
        struct bk_conn *conn = net->dead;
        net->dead = conn->next_dead;
        (net->hand_back ? net->hand_back : bk_conn_free)(conn);
    }
    if (net->closing && !net->conn_count && !net->threads &&
        !uv_is_closing((uv_handle_t *)&net->timer))
        uv_close((uv_handle_t *)&net->timer, on_closed);
}
