/* The ACL of a user, of a group, of anonymous clients, or the one that all share. */
#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/commands/access/tables.h"
#include "adminsrv/ctl/commands/base/ordered.h"
#include "adminsrv/ctl/rest/request.h"

struct acl_place {
    const char *path;
    const char *section; /* NULL where the list is at the top */
    const char *key;
};

/* own_operands is how many follow the user's name. */
static const struct acl_place *choose_place(struct ctl_call *call, size_t own_operands)
{
    static const struct acl_place user = { "users/{}", NULL, "acl" };
    static const struct acl_place group = { "groups/{}", NULL, "acl" };
    static const struct acl_place anonymous = { "settings", "broker", "anonymousAcl" };
    static const struct acl_place shared = { "settings", "broker", "sharedAcl" };
    bool has_user = call->operand_count > own_operands;
    if (has_user + ctl_given(call, "anonymous") + ctl_given(call, "shared") != 1 ||
        (ctl_given(call, "group") && !has_user)) {
        (void)ctl_misuse(call,
                         "name one list: a user, --group and its name, --anonymous or --shared");
        return NULL;
    }
    if (has_user)
        return ctl_given(call, "group") ? &group : &user;
    return ctl_given(call, "shared") ? &shared : &anonymous;
}

/* Borrowed from reply. */
static struct json_object *rules_in(struct json_object *reply, const struct acl_place *place)
{
    return jsonx_get(place->section ? jsonx_get(reply, place->section) : reply, place->key);
}

struct acl_edit {
    const struct acl_place *place;
    ctl_edit_fn *apply;
};

static struct json_object *make_patch(struct ctl_call *call, struct json_object *current,
                                      const void *context)
{
    const struct acl_edit *edit = context;
    const struct acl_place *place = edit->place;
    struct json_object *rules = rules_in(current, place);
    if (!edit->apply(call, rules))
        return NULL;
    struct json_object *patch = json_object_new_object();
    jsonx_set(place->section ? jsonx_set(patch, place->section, json_object_new_object()) : patch,
              place->key, json_object_get(rules));
    return patch;
}

/* Edits the list unless apply is NULL, and prints it. */
static bool run(struct ctl_call *call, ctl_edit_fn *apply)
{
    static const struct ctl_column columns[] = {
        { "#", "#" }, { "ALLOW", "allow" }, { "ACCESS", "access" }, { "FILTER", "filter" }, { 0 },
    };
    const struct acl_edit edit = { choose_place(call, apply ? 1 : 0), apply };
    if (!edit.place)
        return false;
    const struct ctl_revision revision = { "PATCH", edit.place->path, make_patch,
                                           .context = &edit };
    struct json_object *reply;
    if (!(apply ? ctl_request_revision(call, &revision, &reply)
                : ctl_request(call, "GET", revision.path, NULL, &reply)))
        return false;
    struct json_object *rules = rules_in(reply, edit.place);
    if (ctl_given(call, "deny") && !ctl_given(call, "at") && ctl_length(rules) > 1)
        ctl_warn(
            "the denial goes last, so any earlier rule that matches wins; --at 1 puts it first");
    ctl_print_table(call, columns, rules);
    json_object_put(reply);
    return true;
}

static bool add_rule(struct ctl_call *call, struct json_object *rules)
{
    struct json_object *rule = json_object_new_object();
    jsonx_set(rule, "filter", json_object_new_string(call->operands[call->operand_count - 1]));
    jsonx_set_text(rule, "access",
                   ctl_given(call, "access") ? ctl_text(call->options, "access") : "readwrite");
    jsonx_set_bool(rule, "allow", !ctl_given(call, "deny"));
    return ctl_ordered_insert(call, rules, rule);
}

static bool run_list(struct ctl_call *call)
{
    return run(call, NULL);
}

static bool run_add(struct ctl_call *call)
{
    return run(call, add_rule);
}

static bool run_remove(struct ctl_call *call)
{
    return run(call, ctl_ordered_remove);
}

#define ANONYMOUS_OPTION \
    "--anonymous", CTL_SWITCH, NULL, "the rules of clients without credentials, not a user's"
#define GROUP_OPTION "--group", CTL_SWITCH, NULL, "the name is a group's, not a user's"
#define SHARED_OPTION "--shared", CTL_SWITCH, NULL, "the rules checked after every client's own"

static const struct ctl_option place_options[] = {
    { GROUP_OPTION },
    { ANONYMOUS_OPTION },
    { SHARED_OPTION },
    { 0 },
};

static const struct ctl_option add_options[] = {
    { "--access ACCESS", CTL_TEXT, NULL, "read, write or readwrite (the default)" },
    { "--deny", CTL_SWITCH, NULL, "forbid rather than allow" },
    { CTL_AT_OPTION },
    { GROUP_OPTION },
    { ANONYMOUS_OPTION },
    { SHARED_OPTION },
    { 0 },
};

const struct ctl_command ctl_acl_commands[] = {
    {
        .name = "acl list",
        .operands = "[USER]",
        .summary = "List ACL rules in the order that they are checked",
        .example = "acl list sensor-42",
        .options = place_options,
        .run = run_list,
    },
    {
        .name = "acl add",
        .operands = "[USER] FILTER",
        .summary = "Add an ACL rule; the first that matches decides",
        .example = "acl add sensor-42 '$u/secret/#' --deny --at 1",
        .options = add_options,
        .run = run_add,
    },
    {
        .name = "acl remove",
        .operands = "[USER] POSITION",
        .summary = "Remove an ACL rule",
        .example = "acl remove sensor-42 1",
        .options = place_options,
        .run = run_remove,
    },
    { 0 },
};
