#include "proto-ipc/document/delta.h"
#include "proto-ipc/document/token_groups.h"

void delta_init(struct delta *delta)
{
    *delta = (struct delta){ 0 };
    user_set_init(&delta->put);
    user_set_init(&delta->removed);
}

void delta_deinit(struct delta *delta)
{
    sections_release(delta->sections);
    user_set_deinit(&delta->put);
    user_set_deinit(&delta->removed);
}

static size_t user_count(const struct delta *delta)
{
    return user_set_count(&delta->put) + user_set_count(&delta->removed);
}

bool delta_is_empty(const struct delta *delta)
{
    for (enum section s = 0; s < SECTION_COUNT; s++) {
        if (delta->sections[s])
            return false;
    }
    return user_count(delta) == 0;
}

void delta_between(struct delta *delta, const struct document *from, const struct document *to)
{
    for (enum section s = 0; s < SECTION_COUNT; s++) {
        if (!section_equal(s, from->sections[s], to->sections[s]))
            delta->sections[s] = model_ref(to->sections[s]);
    }
    for (size_t i = 0; i < user_set_count(&to->users); i++) {
        const struct user *user = user_set_at(&to->users, i);
        const struct user *old = user_set_find(&from->users, user->name);
        if (!old || old->id != user->id || !user_same_rights(old, user))
            user_set_add(&delta->put, user_new(user));
    }
    for (size_t i = 0; i < user_set_count(&from->users); i++) {
        const struct user *old = user_set_at(&from->users, i);
        if (!user_set_find(&to->users, old->name))
            user_set_add(&delta->removed, user_new(old));
    }
}

bool delta_from_config(struct delta *delta, const struct document *document,
                       struct json_object *mqtt_auth, struct fault *fault)
{
    if (!mqtt_auth)
        return true;
    char digest[DIGEST_SIZE];
    digest_of(jsonx_print(mqtt_auth), digest);
    const struct applied_config *before = document->sections[SECTION_APPLIED];
    if (strcmp(before->mqtt_auth, digest) == 0)
        return true;

    delta->sections[SECTION_AUTH] = section_read(SECTION_AUTH, mqtt_auth, "mqttAuth", fault);
    if (!delta->sections[SECTION_AUTH])
        return false;
    struct json_object *applied = section_write_stored(SECTION_APPLIED, before);
    jsonx_set_text(applied, "mqttAuth", digest);
    delta->sections[SECTION_APPLIED] = section_read(SECTION_APPLIED, applied, "", fault);
    json_object_put(applied);
    return true;
}

size_t delta_part_count(const struct delta *delta)
{
    return 1 + user_count(delta) / DELTA_PART_USERS;
}

/* Stands for the user's JSON when printed, which spares building that a second time. */
static struct json_object *quote_user(const struct user *user)
{
    struct json_object *json = json_object_new_boolean(true);
    json_object_set_serializer(json, json_object_userdata_to_json_string, bytes_dup(user->text),
                               json_object_free_userdata);
    return json;
}

struct json_object *delta_write_part(const struct delta *delta, size_t part)
{
    struct json_object *root = json_object_new_object();
    if (part == 0)
        sections_write(root, delta->sections);
    struct json_object *removed = jsonx_set(root, "remove", json_object_new_array());
    struct json_object *put = jsonx_set(root, "put", json_object_new_array());

    size_t removals = user_set_count(&delta->removed);
    size_t first = part * DELTA_PART_USERS;
    for (size_t i = first; i < first + DELTA_PART_USERS && i < user_count(delta); i++) {
        if (i < removals)
            json_object_array_add(removed, jsonx_new_bytes(user_set_at(&delta->removed, i)->name));
        else
            json_object_array_add(put, quote_user(user_set_at(&delta->put, i - removals)));
    }
    return root;
}

static bool touches(const struct delta *delta, struct bytes name)
{
    return user_set_find(&delta->put, name) || user_set_find(&delta->removed, name);
}

static bool read_removal(struct delta *delta, struct json_object *name, const struct document *base,
                         struct fault *fault)
{
    const struct user *user = user_set_find(&base->users, jsonx_bytes(name));
    if (!user || touches(delta, user->name))
        return fault_set(fault, FAULT_INVALID_INPUT, "names no user, or one that was named before");
    user_set_add(&delta->removed, user_new(user));
    return true;
}

static bool check_fits(const struct delta *delta, const struct user *user,
                       const struct document *base, struct fault *fault)
{
    const struct user *old = user_set_find(&base->users, user->name);
    if (touches(delta, user->name))
        return fault_set(fault, FAULT_INVALID_INPUT, "username: was named before");
    if (old ? user->id != old->id
            : user->id <= base->last_user_id || user_set_find_id(&delta->put, user->id))
        return fault_set(fault, FAULT_INVALID_INPUT, "id: is neither this user's nor a new one");
    return true;
}

static bool read_put(struct delta *delta, struct json_object *json, const struct document *base,
                     struct fault *fault)
{
    struct user fields = { 0 };
    bool valid = jsonx_expect(json, json_type_object, "user", fault) &&
                 user_read(json, &fields, fault) && check_fits(delta, &fields, base, fault);
    if (valid)
        user_set_add(&delta->put, user_new(&fields));
    rights_unref(fields.rights);
    return valid;
}

bool delta_read_part(struct delta *delta, struct json_object *part, const struct document *base,
                     struct fault *fault)
{
    static const char *const others[] = { "put", "remove", NULL };
    struct json_object *put = NULL;
    struct json_object *removed = NULL;
    if (!sections_read(part, others, delta->sections, fault) ||
        !jsonx_read_array(part, "put", &put, fault) ||
        !jsonx_read_array(part, "remove", &removed, fault))
        return false;
    for (size_t i = 0; removed && i < json_object_array_length(removed); i++) {
        if (!read_removal(delta, json_object_array_get_idx(removed, i), base, fault))
            return fault_within(fault, "remove[%zu]: ", i);
    }
    for (size_t i = 0; put && i < json_object_array_length(put); i++) {
        if (!read_put(delta, json_object_array_get_idx(put, i), base, fault))
            return fault_within(fault, "put[%zu].", i);
    }
    return true;
}

static uint64_t last_user_id(const struct delta *delta, const struct document *base)
{
    uint64_t last = base->last_user_id;
    for (size_t i = 0; i < user_set_count(&delta->put); i++) {
        uint64_t id = user_set_at(&delta->put, i)->id;
        last = id > last ? id : last;
    }
    return last;
}

/* All but the users, indented, and without the closing brace. */
static void print_head(const struct delta *delta, const struct document *base, struct buf *out)
{
    struct json_object *head = json_object_new_object();
    jsonx_set_int(head, "version", DOCUMENT_VERSION);
    jsonx_set_int(head, "lastUserId", (int64_t)last_user_id(delta, base));
    if (*base->etag_key)
        jsonx_set_text(head, "etagKey", base->etag_key);
    const void *after[SECTION_COUNT];
    for (enum section s = 0; s < SECTION_COUNT; s++)
        after[s] = delta->sections[s] ? delta->sections[s] : base->sections[s];
    sections_write(head, after);
    struct json_object *restricting = token_groups_list(after[SECTION_AUTH], after[SECTION_GROUPS]);
    if (restricting)
        jsonx_set(head, TOKEN_GROUPS_KEY, restricting);
    buf_append(out, jsonx_print_pretty(head));
    while (out->ptr[--out->len] != '}')
        continue;
    out->len -= out->ptr[out->len - 1] == '\n';
    json_object_put(head);
}

struct printer {
    const struct delta *delta;
    size_t put_rank;
    const struct user *put; /* the next to be printed */
    struct bytes separator;
    struct buf *out;
};

static void print_user(struct printer *p, const struct user *user)
{
    buf_append(p->out, p->separator);
    buf_append(p->out, user->text);
    p->separator = BYTES(",\n    ");
}

static void print_put(struct printer *p)
{
    print_user(p, p->put);
    p->put = user_set_at(&p->delta->put, ++p->put_rank);
}

/* Both sets are in order, so merging them keeps the file in order. */
static void print_up_to(const struct user *user, void *printer)
{
    struct printer *p = printer;
    int order = 1;
    while (order && p->put && (order = bytes_compare(p->put->name, user->name)) <= 0)
        print_put(p);
    if (order && !user_set_find(&p->delta->removed, user->name))
        print_user(p, user);
}

void delta_print_document(const struct delta *delta, const struct document *base, struct buf *out)
{
    print_head(delta, base, out);
    buf_append(out, BYTES(",\n  \"users\": ["));
    struct printer p = { delta, 0, user_set_at(&delta->put, 0), BYTES("\n    "), out };
    user_set_each(&base->users, print_up_to, &p);
    while (p.put)
        print_put(&p);
    buf_append(out, BYTES("\n  ]\n}\n"));
}

static void displace(struct user_set *users, const struct user_set *named,
                     struct user_set *displaced)
{
    for (size_t i = 0; i < user_set_count(named); i++) {
        struct user *old = user_set_take(users, user_set_at(named, i)->name);
        if (old)
            user_set_add(displaced, old);
    }
}

void delta_apply(struct delta *delta, struct document *document)
{
    for (enum section s = 0; s < SECTION_COUNT; s++) {
        const void *old = document->sections[s];
        if (delta->sections[s]) {
            document->sections[s] = delta->sections[s];
            delta->sections[s] = old;
        }
    }
    document->last_user_id = last_user_id(delta, document);

    struct user_set displaced;
    user_set_init(&displaced);
    displace(&document->users, &delta->removed, &displaced);
    displace(&document->users, &delta->put, &displaced);
    for (const struct user *user; (user = user_set_at(&delta->put, 0));)
        user_set_add(&document->users, user_set_take(&delta->put, user->name));
    user_set_deinit(&delta->removed);
    delta->removed = displaced;
}
