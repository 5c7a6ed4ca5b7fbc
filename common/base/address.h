/* Peers' IP addresses and CIDR ranges. IPv4 is held in its IPv6-mapped form, and printed plain. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sockaddr;

struct address {
    uint8_t ip[16];
    uint16_t port;
};

struct cidr {
    uint8_t ip[16];
    uint8_t bits; /* of the 128 */
};

enum { ADDRESS_TEXT_MAX = 56 };

/* False for a family other than IPv4 and IPv6. */
bool address_from_sockaddr(struct address *out, const struct sockaddr *from);
/* An IP alone; the port reads 0. */
bool address_parse_ip(struct address *out, const char *text);
/* Both return out. "192.0.2.1" or "2001:db8::1"; with the port, "[2001:db8::1]:1883". */
const char *address_format_ip(const struct address *a, char out[ADDRESS_TEXT_MAX]);
const char *address_format(const struct address *a, char out[ADDRESS_TEXT_MAX]);
/* What one sender is taken to control: an IPv4 address, or the /64 of an IPv6 one. Port 0. */
struct address address_network(const struct address *a);
/* 127.0.0.0/8 and ::1. */
bool address_is_loopback(const struct address *a);

/* "10.0.0.0/8", "fd00::/8" or one IP. */
bool cidr_parse(struct cidr *out, const char *text);
bool cidr_contains(const struct cidr *ranges, size_t count, const struct address *a);
