#include "brokerd/core/account/addresses.h"

#include <stdlib.h>

struct tally {
    struct table_node by_ip;
    struct address address;
    size_t count;
};

static struct bytes ip_of(const struct address *address)
{
    return bytes_of(address->ip, sizeof address->ip);
}

static struct tally *find(const struct bk_accounts *accounts, const struct address *peer)
{
    for (struct table_node *n = table_find(&accounts->addresses, bytes_hash(ip_of(peer), 0)); n;
         n = table_find_next(n)) {
        struct tally *tally = CONTAINER_OF(n, struct tally, by_ip);
        if (bytes_equal(ip_of(&tally->address), ip_of(peer)))
            return tally;
    }
    return NULL;
}

bool bk_addresses_admit(const struct bk_accounts *accounts, const struct address *peer,
                        const struct address *replaced)
{
    const struct tally *tally = find(accounts, peer);
    return !tally || (replaced && bytes_equal(ip_of(replaced), ip_of(peer))) ||
           !bk_exceeds(tally->count + 1, accounts->base->settings.max_connections_per_address);
}

void bk_addresses_add(struct bk_accounts *accounts, const struct address *peer)
{
    if (!accounts->base->settings.max_connections_per_address)
        return;
    struct tally *tally = find(accounts, peer);
    if (!tally) {
        tally = mem_zalloc(sizeof *tally);
        tally->address = *peer;
        table_insert(&accounts->addresses, &tally->by_ip, bytes_hash(ip_of(peer), 0));
    }
    tally->count++;
}

void bk_addresses_remove(struct bk_accounts *accounts, const struct address *peer)
{
    struct tally *tally = find(accounts, peer);
    if (tally && --tally->count == 0) {
        table_remove(&accounts->addresses, &tally->by_ip);
        free(tally);
    }
}
