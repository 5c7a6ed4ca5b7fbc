/* The options by which users and groups are given rights. */
#pragma once

#include "adminsrv/ctl/base/command.h"

#define CTL_RULE_OPTIONS                                                                       \
    { "--readwrite FILTER", CTL_TEXTS, NULL, "allow both ways; these three may be repeated" }, \
        { "--read FILTER", CTL_TEXTS, NULL, "allow subscribing" },                             \
    {                                                                                          \
        "--write FILTER", CTL_TEXTS, NULL, "allow publishing"                                  \
    }
#define CTL_CLIENT_ID_OPTION                       \
    "--client-id PATTERN", CTL_TEXTS, "clientIds", \
        "only ids such as '$u' or '${tenant}-*'; may be repeated"
#define CTL_ANY_CLIENT_ID_OPTION "--any-client-id", CTL_SWITCH, NULL, "remove its patterns"

/* Sets "acl" among call->fields from CTL_RULE_OPTIONS. */
void ctl_rights_set_rules(struct ctl_call *call);
/* Sets "clientIds" among call->fields to none, if CTL_ANY_CLIENT_ID_OPTION says so. */
bool ctl_rights_clear_client_ids(struct ctl_call *call);
/* Sets "attributes" among call->fields from each --attribute NAME=VALUE. */
bool ctl_rights_set_attributes(struct ctl_call *call);
