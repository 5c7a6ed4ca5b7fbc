#include "common/base/address.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "common/base/mem.h"

enum { MAPPED_PREFIX_BITS = 96 };
static const uint8_t mapped_prefix[MAPPED_PREFIX_BITS / 8] = { [10] = 0xFF, [11] = 0xFF };

static bool is_ipv4(const struct address *a)
{
    return memcmp(a->ip, mapped_prefix, sizeof mapped_prefix) == 0;
}

static void set_ipv4(struct address *out, const struct in_addr *ip)
{
    memcpy(out->ip, mapped_prefix, sizeof mapped_prefix);
    memcpy(out->ip + sizeof mapped_prefix, ip, sizeof *ip);
}

bool address_from_sockaddr(struct address *out, const struct sockaddr *from)
{
    if (from->sa_family == AF_INET) {
        const struct sockaddr_in *v4 = (const void *)from;
        set_ipv4(out, &v4->sin_addr);
        out->port = ntohs(v4->sin_port);
        return true;
    }
    if (from->sa_family == AF_INET6) {
        const struct sockaddr_in6 *v6 = (const void *)from;
        memcpy(out->ip, &v6->sin6_addr, sizeof out->ip);
        out->port = ntohs(v6->sin6_port);
        return true;
    }
    return false;
}

bool address_parse_ip(struct address *out, const char *text)
{
    struct address parsed = { 0 };
    struct in_addr v4;
    if (uv_inet_pton(AF_INET, text, &v4) == 0)
        set_ipv4(&parsed, &v4);
    else if (uv_inet_pton(AF_INET6, text, parsed.ip) != 0)
        return false;
    *out = parsed;
    return true;
}

const char *address_format_ip(const struct address *a, char out[ADDRESS_TEXT_MAX])
{
    if (is_ipv4(a))
        uv_inet_ntop(AF_INET, a->ip + sizeof mapped_prefix, out, ADDRESS_TEXT_MAX);
    else
        uv_inet_ntop(AF_INET6, a->ip, out, ADDRESS_TEXT_MAX);
    return out;
}

const char *address_format(const struct address *a, char out[ADDRESS_TEXT_MAX])
{
    char ip[ADDRESS_TEXT_MAX];
    (void)snprintf(out, ADDRESS_TEXT_MAX, is_ipv4(a) ? "%.45s:%u" : "[%.45s]:%u",
                   address_format_ip(a, ip), a->port);
    return out;
}

struct address address_network(const struct address *a)
{
    struct address network = { 0 };
    memcpy(network.ip, a->ip, is_ipv4(a) ? sizeof a->ip : sizeof a->ip / 2);
    return network;
}

bool address_is_loopback(const struct address *a)
{
    static const uint8_t ipv6_loopback[16] = { [15] = 1 };
    return is_ipv4(a) ? a->ip[sizeof mapped_prefix] == 127
                      : memcmp(a->ip, ipv6_loopback, sizeof a->ip) == 0;
}

bool cidr_parse(struct cidr *out, const char *text)
{
    char ip[ADDRESS_TEXT_MAX];
    size_t ip_len = strcspn(text, "/");
    struct address parsed;
    if (ip_len >= sizeof ip)
        return false;
    memcpy(ip, text, ip_len);
    ip[ip_len] = 0;
    if (!address_parse_ip(&parsed, ip))
        return false;

    unsigned long bits = 128;
    if (text[ip_len]) {
        const char *digits = text + ip_len + 1;
        size_t count = strspn(digits, "0123456789");
        if (count == 0 || count > 3 || digits[count])
            return false;
        bits = strtoul(digits, NULL, 10) + (strchr(ip, ':') ? 0 : MAPPED_PREFIX_BITS);
    }
    if (bits > 128)
        return false;
    memcpy(out->ip, parsed.ip, sizeof out->ip);
    out->bits = (uint8_t)bits;
    return true;
}

static bool range_contains(const struct cidr *range, const struct address *a)
{
    size_t whole = range->bits / 8;
    unsigned rest = range->bits % 8;
    return memcmp(range->ip, a->ip, whole) == 0 &&
           (rest == 0 || (range->ip[whole] ^ a->ip[whole]) >> (8 - rest) == 0);
}

bool cidr_contains(const struct cidr *ranges, size_t count, const struct address *a)
{
    for (size_t i = 0; i < count; i++) {
        if (range_contains(&ranges[i], a))
            return true;
    }
    return false;
}
