/* Who can reach a listener that is bound to one address or interface of this machine. */
#pragma once

#include "common/base/address.h"
#include "common/text/jsonx.h"

bool adm_mosq_is_loopback(struct bytes host);
/* The first IPv4 address of the interface with this name; false if there is none. */
bool adm_mosq_interface_address(struct bytes name, char out[ADDRESS_TEXT_MAX]);
/* Adds the networks that host is on to the keys of ranges. host is an IP address or the name of an
 * interface; for any other name, which is not looked up, this returns false. An address that this
 * machine does not have counts as lying in a /24, or in IPv6 a /64. */
bool adm_mosq_add_networks(struct json_object *ranges, struct bytes host);
