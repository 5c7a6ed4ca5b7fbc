#include "adminsrv/mosquitto/networks.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <uv.h>

#include "common/base/mem.h"

enum { IPV4_OFFSET_BITS = 96, GUESSED_IPV4_BITS = 24, GUESSED_IPV6_BITS = 64 };

struct network {
    struct address ip;
    unsigned bits; /* of its own family's */
};

bool adm_mosq_is_loopback(struct bytes host)
{
    char *text = bytes_dup(host);
    struct address ip;
    bool loopback = address_parse_ip(&ip, text)
                        ? address_is_loopback(&ip)
                        : strcasecmp(text, "localhost") == 0 ||
                              strcasecmp(text, "ip6-localhost") == 0 || strcmp(text, "lo") == 0;
    free(text);
    return loopback;
}

static bool is_ipv4(const struct address *ip)
{
    char text[ADDRESS_TEXT_MAX];
    return !strchr(address_format_ip(ip, text), ':');
}

static unsigned mask_bits(const uv_interface_address_t *device, bool ipv4)
{
    struct bytes mask = ipv4 ? bytes_of(&device->netmask.netmask4.sin_addr, 4)
                             : bytes_of(&device->netmask.netmask6.sin6_addr, 16);
    unsigned bits = 0;
    for (size_t i = 0; i < mask.len; i++)
        bits += (unsigned)__builtin_popcount(mask.ptr[i]);
    return bits;
}

/* Appends a struct network for each address of this machine that is ip, or is on an interface of
 * this name. ip may be NULL. */
static void find_networks(struct bytes name, const struct address *ip, struct buf *out)
{
    uv_interface_address_t *all = NULL;
    int count = 0;
    if (uv_interface_addresses(&all, &count) != 0)
        return;
    for (int i = 0; i < count; i++) {
        struct address own;
        if (address_from_sockaddr(&own, (const struct sockaddr *)&all[i].address) &&
            (ip ? memcmp(own.ip, ip->ip, sizeof own.ip) == 0
                : bytes_equal(name, bytes_str(all[i].name))))
            *BUF_PUSH(out, struct network) =
                (struct network){ own, mask_bits(&all[i], is_ipv4(&own)) };
    }
    uv_free_interface_addresses(all, count);
}

bool adm_mosq_interface_address(struct bytes name, char out[ADDRESS_TEXT_MAX])
{
    struct buf networks = { 0 };
    find_networks(name, NULL, &networks);
    bool found = false;
    for (size_t i = 0; !found && i < BUF_COUNT(&networks, struct network); i++)
        found = !strchr(address_format_ip(&BUF_ITEMS(&networks, struct network)[i].ip, out), ':');
    buf_deinit(&networks);
    return found;
}

static void add_range(struct json_object *ranges, struct network network)
{
    for (unsigned bit = network.bits + (is_ipv4(&network.ip) ? IPV4_OFFSET_BITS : 0); bit < 128;
         bit++)
        network.ip.ip[bit / 8] &= (uint8_t) ~(0x80U >> bit % 8);
    char ip[ADDRESS_TEXT_MAX];
    char *range = mem_printf("%s/%u", address_format_ip(&network.ip, ip), network.bits);
    jsonx_set_bool(ranges, range, true);
    free(range);
}

bool adm_mosq_add_networks(struct json_object *ranges, struct bytes host)
{
    if (adm_mosq_is_loopback(host)) {
        jsonx_set_bool(ranges, "127.0.0.0/8", true);
        jsonx_set_bool(ranges, "::1", true);
        return true;
    }
    char *text = bytes_dup(host);
    struct address ip;
    bool is_ip = address_parse_ip(&ip, text);
    free(text);
    struct buf networks = { 0 };
    find_networks(host, is_ip ? &ip : NULL, &networks);
    if (is_ip && !networks.len)
        *BUF_PUSH(&networks, struct network) =
            (struct network){ ip, is_ipv4(&ip) ? GUESSED_IPV4_BITS : GUESSED_IPV6_BITS };
    size_t count = BUF_COUNT(&networks, struct network);
    for (size_t i = 0; i < count; i++)
        add_range(ranges, BUF_ITEMS(&networks, struct network)[i]);
    buf_deinit(&networks);
    return count > 0;
}
