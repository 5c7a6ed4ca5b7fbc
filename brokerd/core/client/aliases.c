#include "brokerd/core/client/aliases.h"

#include "brokerd/core/account/limits.h"

struct bytes bk_aliases_get(const struct bk_client *client, uint32_t alias)
{
    bool known = client->extra && alias <= BUF_COUNT(&client->extra->aliases, char *);
    return bytes_str(known ? BUF_ITEMS(&client->extra->aliases, char *)[alias - 1] : NULL);
}

bool bk_aliases_set(struct bk_clients *clients, struct bk_client *client, uint32_t alias,
                    struct bytes topic)
{
    struct bk_account *account = bk_session_account(bk_client_session(client));
    struct bytes old = bk_aliases_get(client, alias);
    if (bytes_equal(topic, old))
        return true;
    if (!bk_limits_admit(clients->accounts, account, BK_SESSION_BYTES,
                         (struct bk_claim){ .amount = topic.len }))
        return false;
    struct buf *aliases = &bk_client_extra(client)->aliases;
    while (BUF_COUNT(aliases, char *) < alias)
        *BUF_PUSH(aliases, char *) = NULL;
    bk_account_refund(clients->accounts, account, BK_SESSION_BYTES, old.len);
    bk_account_charge(clients->accounts, account, BK_SESSION_BYTES, topic.len);
    char **slot = &BUF_ITEMS(aliases, char *)[alias - 1];
    free(*slot);
    *slot = bytes_dup(topic);
    return true;
}

void bk_aliases_clear(struct bk_clients *clients, struct bk_client *client)
{
    if (!client->extra)
        return;
    struct buf *aliases = &client->extra->aliases;
    for (size_t i = 0; i < BUF_COUNT(aliases, char *); i++) {
        char *topic = BUF_ITEMS(aliases, char *)[i];
        bk_account_refund(clients->accounts, bk_session_account(bk_client_session(client)),
                          BK_SESSION_BYTES, bytes_str(topic).len);
        free(topic);
    }
    buf_deinit(aliases);
}
