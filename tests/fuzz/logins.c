#include "brokerd/core/configure.h"
#include "common/access/acl_json.h"
#include "tests/fuzz/world.h"

enum { TOKEN_LIFE_MS = 5000 };

static const struct person {
    const char *name;
    enum bk_source source;
    bool restricted;
} people[LOGIN_USERS] = {
    { "", BK_SOURCE_ANONYMOUS, true },      { "root", BK_SOURCE_BUILTIN, false },
    { "a", BK_SOURCE_BUILTIN, true },       { "token", BK_SOURCE_JWT, true },
    { "a+", BK_SOURCE_CERTIFICATE, false }, { "stranger", BK_SOURCE_BROKER, true },
};

struct login {
    struct list_node waiting;
    size_t user;
    bk_login_done_fn *done;
    void *waiter;
};

const char *logins_name(size_t user)
{
    return people[user].name;
}

bool logins_restricted(size_t user)
{
    return people[user].restricted;
}

struct acl *logins_restricted_acl(void)
{
    static struct acl *acl;
    if (acl)
        return acl;
    struct fault fault;
    struct json_object *rules =
        fuzz_json("[{\"filter\":\"" SECRET_TOPIC "\",\"access\":\"readwrite\",\"allow\":false},"
                  "{\"filter\":\"$u/c\",\"access\":\"read\",\"allow\":false},"
                  "{\"filter\":\"#\",\"access\":\"readwrite\",\"allow\":true}]");
    REQUIRE(acl_from_json(rules, &acl, &fault));
    json_object_put(rules);
    return acl;
}

static struct rights *rights_of(size_t user)
{
    static struct rights *everything;
    static struct rights *restricted;
    if (!everything) {
        everything = rights_superuser();
        restricted = rights_of_acl(logins_restricted_acl());
    }
    return people[user].restricted ? restricted : everything;
}

static uint64_t id_of(size_t user)
{
    return people[user].source == BK_SOURCE_BUILTIN ? world.generation * LOGIN_USERS + user : 0;
}

static bool source_active(void *context, enum bk_source source)
{
    (void)context;
    if (source == BK_SOURCE_ANONYMOUS)
        return world.settings.allow_anonymous;
    return source == BK_SOURCE_BUILTIN || source == BK_SOURCE_JWT ||
           source == BK_SOURCE_CERTIFICATE;
}

static void decide(struct login login)
{
    const struct person *person = &people[login.user];
    struct bk_login_result result = { .identity = { person->source, id_of(login.user),
                                                    bytes_str(person->name),
                                                    rights_of(login.user) } };
    if (!source_active(NULL, person->source)) {
        result.refusal = REASON_WRONG_PASSWORD;
        result.code = MQTT_BAD_CREDENTIALS;
    }
    if (person->source == BK_SOURCE_JWT)
        result.expires_utc_ms = bk_core_utc_ms(world.rig.core) + TOKEN_LIFE_MS;
    login.done(login.waiter, &result);
}

static void *begin(void *context, const struct bk_login *given, bk_login_done_fn *done,
                   void *waiter)
{
    (void)context;
    struct login login = { .done = done, .waiter = waiter };
    while (login.user < LOGIN_USERS - 1 &&
           !bytes_equal(given->username, bytes_str(people[login.user].name)))
        login.user++;
    if (!given->password.len) {
        decide(login);
        return NULL;
    }
    struct login *kept = mem_alloc(sizeof *kept);
    *kept = login;
    list_append(&world.logins, &kept->waiting);
    return kept;
}

static void cancel(void *context, void *ticket)
{
    (void)context;
    list_remove(&world.logins, &((struct login *)ticket)->waiting);
    free(ticket);
}

static bool find_user(void *context, uint64_t user_id, struct bytes name, struct rights **rights,
                      bool *enabled)
{
    (void)context, (void)name;
    *rights = rights_of(user_id % LOGIN_USERS);
    *enabled = true;
    return user_id && user_id == id_of(user_id % LOGIN_USERS);
}

static uint64_t find_user_id(void *context, struct bytes name)
{
    (void)context;
    for (size_t user = 0; user < LOGIN_USERS; user++) {
        if (bytes_equal(name, bytes_str(people[user].name)))
            return id_of(user);
    }
    return 0;
}

static enum reason name_refusal(void *context, enum bk_source source, struct bytes name)
{
    (void)context, (void)source, (void)name;
    return REASON_NONE;
}

/* A ban here ends connections, and is lifted at once. */
static bool banned(void *context, const struct bk_login *who)
{
    (void)context, (void)who;
    return false;
}

const struct bk_authenticator logins_authenticator = {
    .begin = begin,
    .cancel = cancel,
    .source_active = source_active,
    .find_user = find_user,
    .find_user_id = find_user_id,
    .name_refusal = name_refusal,
    .banned = banned,
};

void logins_finish(void)
{
    for (struct list_node *node; (node = list_shift(&world.logins));) {
        struct login *login = CONTAINER_OF(node, struct login, waiting);
        decide(*login);
        free(login);
    }
}

static bool has_name(void *name, enum bk_source source, const struct bk_login *client)
{
    (void)source;
    return bytes_equal(client->username, bytes_str(name));
}

void logins_change(struct bytes *in)
{
    struct bk_core *core = world.rig.core;
    size_t change = fuzz_pick(in, 4);
    size_t user = fuzz_pick(in, LOGIN_USERS);
    if (change == 0) {
        bk_core_user_changed(core, id_of(user), rights_of(user), REASON_USER_DISABLED);
    } else if (change == 1) {
        bk_core_user_created(core, bytes_str(people[user].name), true);
    } else if (change == 2) {
        bk_core_disconnect_if(core, has_name, (void *)people[user].name, REASON_BANNED);
    } else {
        for (user = 0; user < LOGIN_USERS; user++)
            bk_core_user_deleted(core, id_of(user));
        world.generation++;
    }
}
