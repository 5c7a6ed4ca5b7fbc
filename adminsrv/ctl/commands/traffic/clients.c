#include "adminsrv/ctl/base/command.h"
#include "adminsrv/ctl/commands/traffic/tables.h"
#include "adminsrv/ctl/rest/runners.h"

static const struct ctl_option list_options[] = {
    { "--state STATE", CTL_TEXT, "state", "connected or offline" },
    { "--user NAME", CTL_TEXT, "username", "only this user's" },
    { CTL_SEARCH_OPTION },
    { CTL_LIMIT_OPTION },
    { 0 },
};

static const struct ctl_option kick_options[] = {
    { "--session", CTL_SWITCH, "session", "also erase its session: subscriptions and queue" },
    { 0 },
};

static const struct ctl_option subscription_options[] = {
    { "--client ID", CTL_TEXT, "clientId", "only this client's" },
    { CTL_SEARCH_OPTION },
    { CTL_LIMIT_OPTION },
    { 0 },
};

static const struct ctl_option presence_options[] = {
    { "--online BOOL", CTL_TEXT, "online", "true or false" },
    { "--user NAME", CTL_TEXT, "username", "only this user's" },
    { CTL_SEARCH_OPTION },
    { CTL_LIMIT_OPTION },
    { 0 },
};

static const struct ctl_column presence_columns[] = {
    { "CLIENT", "clientId" },
    { "USER", "username" },
    { "ONLINE", "online" },
    { "SINCE", "since" },
    { "REASON", "reason" },
    { "ADDRESS", "address" },
    { 0 },
};

static const struct ctl_column client_columns[] = {
    { "CLIENT", "clientId" },
    { "USER", "username" },
    { "CONNECTED", "connected" },
    { "NODE", "node" },
    { "ADDRESS", "address" },
    { "VIA", "transport" },
    { "SUBSCRIPTIONS", "subscriptionCount" },
    { "QUEUED", "queued" },
    { "DROPPED", "dropped" },
    { 0 },
};

static const struct ctl_column subscription_columns[] = {
    { "CLIENT", "clientId" },
    { "QOS", "qos" },
    { "FILTER", "filter" },
    { 0 },
};

const struct ctl_command ctl_client_commands[] = {
    {
        .name = "clients list",
        .summary = "List connected clients and offline sessions",
        .example = "clients list --state offline",
        .options = list_options,
        .run = ctl_run_list,
        .path = "clients",
        .columns = client_columns,
    },
    {
        .name = "clients show",
        .operands = "ID",
        .summary = "Show a client's queue, drops, rights and subscriptions",
        .example = "clients show boiler-7",
        .run = ctl_run_show,
        .path = "clients/{}",
    },
    {
        .name = "presence list",
        .summary = "List every device seen, and since when it is online or offline",
        .example = "presence list --online false",
        .options = presence_options,
        .run = ctl_run_list,
        .path = "presence",
        .columns = presence_columns,
    },
    {
        .name = "presence forget",
        .operands = "ID",
        .summary = "Take an offline device off that list",
        .example = "presence forget boiler-7",
        .run = ctl_run_delete,
        .path = "presence/{}",
    },
    {
        .name = "kick",
        .operands = "ID",
        .summary = "Disconnect a client",
        .example = "kick boiler-7 --session",
        .options = kick_options,
        .run = ctl_run_delete,
        .path = "clients/{}",
    },
    {
        .name = "subscriptions",
        .summary = "List subscriptions",
        .example = "subscriptions --client boiler-7",
        .options = subscription_options,
        .run = ctl_run_list,
        .path = "subscriptions",
        .columns = subscription_columns,
    },
    { 0 },
};
