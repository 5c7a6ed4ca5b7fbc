#include "adminsrv/mosquitto/role_acls.h"

#include <stdlib.h>
#include <strings.h>

#include "adminsrv/mosquitto/text.h"
#include "common/base/mem.h"
#include "common/mqtt/topic.h"
#include "proto-ipc/model/base/checks.h"

/* In the order in which Mosquitto tries them within a role. */
static const struct acl_type {
    const char *name;
    enum mosq_list list;
    bool literal;
} types[] = {
    { "publishClientSend", MOSQ_SEND, false },
    { "publishClientReceive", MOSQ_RECEIVE, false },
    { "subscribeLiteral", MOSQ_SUBSCRIBE, true },
    { "subscribePattern", MOSQ_SUBSCRIBE, false },
};

struct entry {
    const struct acl_type *type;
    const char *topic;
    bool allow;
    int64_t priority;
    size_t index;
};

/* What the report says once for a role. */
enum remark { CONTROL, UNSUBSCRIBE, SHARED, SUBSCRIBE_DENIAL, LITERAL_DENIAL, PLACEHOLDERS };

static const struct {
    enum mosq_note kind;
    const char *text;
} remarks[] = {
    [CONTROL] = { MOSQ_SKIPPED,
                  "its rules for $CONTROL are left out: users are managed over REST here" },
    [UNSUBSCRIBE] = { MOSQ_SKIPPED, "its denials of unsubscribing are left out: any client may" },
    [SHARED] = { MOSQ_CHANGED, "what it allows under $share/GROUP/ may also be read outside that "
                               "group, and its denials there are left out" },
    [SUBSCRIBE_DENIAL] = { MOSQ_CHANGED, "a topic that it may not subscribe to cannot be read at "
                                         "all; Mosquitto let a wider subscription have it" },
    [LITERAL_DENIAL] = { MOSQ_CHANGED, "its denials of wildcards as such are left out: here any "
                                       "filter may be used, and delivers only what may be read" },
    [PLACEHOLDERS] = { MOSQ_CHANGED, "%u and %c stand for the name and the client id, as in "
                                     "Mosquitto 2.1; 2.0 took them for plain text" },
};

static int compare_entries(const void *first, const void *second)
{
    const struct entry *a = first;
    const struct entry *b = second;
    if (a->type != b->type)
        return a->type < b->type ? -1 : 1;
    if (a->priority != b->priority)
        return a->priority > b->priority ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

/* False for one that is of no use here. */
static bool read_entry(struct mosq_import *import, const struct mosq_line *place,
                       struct json_object *json, struct entry *entry, unsigned *said)
{
    struct fault fault;
    const char *type = "";
    entry->topic = "";
    entry->priority = json_object_get_int64(jsonx_get(json, "priority"));
    bool valid = jsonx_read_text(json, "acltype", &type, &fault) &&
                 jsonx_read_text(json, "topic", &entry->topic, &fault) &&
                 jsonx_read_bool(json, "allow", &entry->allow, &fault) &&
                 (check_filter(entry->topic, &fault) || fault_within(&fault, "topic: "));
    for (size_t i = 0; i < ARRAY_LEN(types); i++) {
        if (strcasecmp(type, types[i].name) == 0)
            entry->type = &types[i];
    }
    if (valid && strncasecmp(type, "unsubscribe", strlen("unsubscribe")) == 0) {
        *said |= (unsigned)!entry->allow << UNSUBSCRIBE;
        return false;
    }
    if (!valid || !entry->type)
        adm_mosq_note(import, MOSQ_ERROR, place, "acls[%zu].%s", entry->index,
                      valid ? "acltype: Mosquitto has no such type" : fault.message);
    return valid && entry->type;
}

/* The filter that follows "$share/GROUP/", or NULL if there is none. */
static const char *without_share(const char *topic)
{
    const char *group = topic + strlen("$share/");
    if (strcmp(group, "#") == 0)
        return group;
    const char *slash = strchr(group, '/');
    return slash && slash[1] ? slash + 1 : NULL;
}

static void add_grant(const struct entry *entry, struct mosq_role *out, unsigned *said)
{
    struct bytes topic = bytes_str(entry->topic);
    struct mosq_grant grant = { entry->topic, entry->allow,
                                entry->type->literal && topic_has_wildcard(topic) };
    bool subscribes = entry->type->list == MOSQ_SUBSCRIBE;
    if (bytes_starts_with(topic, BYTES("$CONTROL"))) {
        *said |= 1U << CONTROL;
        return;
    }
    if (bytes_starts_with(topic, BYTES("$share/"))) {
        *said |= (unsigned)subscribes << SHARED;
        grant.filter = without_share(entry->topic);
        if (!subscribes || !grant.allow || !grant.filter)
            return;
    }
    if (subscribes && !grant.allow)
        *said |= 1U << (grant.literal ? LITERAL_DENIAL : SUBSCRIBE_DENIAL);
    for (struct bytes level; topic_next_level(&topic, &level);) {
        if (!adm_mosq_is_among(level, "%u %c"))
            continue;
        if (entry->type->literal)
            return; /* there it is plain text, which no client subscribes to */
        *said |= 1U << PLACEHOLDERS;
    }
    *BUF_PUSH(&out->lists[entry->type->list], struct mosq_grant) = grant;
}

/* Of two with the same type and topic, Mosquitto 2.1 loads the first, and 2.0 both. To allow no
 * more than either, only a repeat that denies is kept. */
static bool is_repeat(struct json_object *seen, const struct entry *entry)
{
    char *key = mem_printf("%s %s", entry->type->name, entry->topic);
    bool repeat = jsonx_get(seen, key) != NULL;
    jsonx_set_bool(seen, key, true);
    free(key);
    return repeat && entry->allow;
}

void adm_mosq_read_role_acls(struct mosq_import *import, const struct mosq_line *place,
                             struct json_object *role, struct mosq_role *out)
{
    struct fault fault;
    struct json_object *acls = NULL;
    bool wildcards = true;
    if (!jsonx_read_array(role, "acls", &acls, &fault) ||
        !jsonx_read_bool(role, "allowwildcardsubs", &wildcards, &fault))
        adm_mosq_note(import, MOSQ_ERROR, place, "%s", fault.message);
    unsigned said = (unsigned)!wildcards << LITERAL_DENIAL;
    if (!wildcards)
        *BUF_PUSH(&out->lists[MOSQ_SUBSCRIBE], struct mosq_grant) =
            (struct mosq_grant){ .literal = true };

    struct buf entries = { 0 };
    struct json_object *seen = json_object_new_object();
    for (size_t i = 0; acls && i < json_object_array_length(acls); i++) {
        struct entry entry = { .index = i };
        if (read_entry(import, place, json_object_array_get_idx(acls, i), &entry, &said) &&
            !is_repeat(seen, &entry))
            *BUF_PUSH(&entries, struct entry) = entry;
    }
    json_object_put(seen);
    size_t count = BUF_COUNT(&entries, struct entry);
    if (count)
        qsort(entries.ptr, count, sizeof(struct entry), compare_entries);
    for (size_t i = 0; i < count; i++)
        add_grant(&BUF_ITEMS(&entries, struct entry)[i], out, &said);
    buf_deinit(&entries);

    for (size_t i = 0; i < ARRAY_LEN(remarks); i++) {
        if (said >> i & 1)
            adm_mosq_note(import, remarks[i].kind, place, "%s", remarks[i].text);
    }
}
