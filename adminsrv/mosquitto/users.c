/* A user that is here already keeps its password, and its own rules behind the imported ones,
 * unless the request says to overwrite. */
#include "adminsrv/mosquitto/users.h"

#include <stdlib.h>

#include "adminsrv/mosquitto/acl.h"
#include "adminsrv/mosquitto/rules.h"
#include "adminsrv/mosquitto/text.h"
#include "common/access/rights_json.h"
#include "common/base/mem.h"
#include "proto-ipc/model/section.h"

static const struct mosq_line whole_config = { .file = "config" };
static const struct mosq_line whole_acl = { .file = "aclFile" };

struct layer {
    struct mosq_import *import;
    struct adm_change *change;
    adm_mosq_effect_fn *count;
    struct json_object *everything; /* the rules of all, where Mosquitto checked none; or NULL */
    size_t can_log_in;              /* of the users that were named */
};

static bool checks_no_rights(const struct mosq_import *import)
{
    return !import->acl_file && !import->dynamic_security && !import->rights_unknown;
}

/* What user_read_rights() takes. The caller owns it. */
static struct json_object *given_rights(const struct layer *l, const struct mosq_account *account)
{
    if (account->rights)
        return jsonx_copy(account->rights);
    struct json_object *given = json_object_new_object();
    jsonx_set(given, "acl",
              l->everything ? json_object_get(l->everything)
                            : adm_mosq_own_rules(l->import, account->name));
    return given;
}

/* Puts what old has behind what is given. Returns how many rules and groups that adds. */
static size_t keep_present_rights(struct json_object *given, const struct user *old)
{
    static const char *const lists[] = { "acl", "groups" };
    struct json_object *present = json_object_new_object();
    rights_write(old->rights, present);
    size_t total = 0;
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        size_t others = 0;
        struct json_object *list = jsonx_get(given, lists[i]);
        if (list)
            jsonx_set(given, lists[i], adm_mosq_merge(list, jsonx_get(present, lists[i]), &others));
        total += others;
    }
    json_object_object_del(given, "enabled");
    if (rights_client_id_count(old->rights))
        json_object_object_del(given, "clientIds");
    json_object_put(present);
    return total;
}

/* Makes fields old's, with the rights that Mosquitto's files name. */
static bool revise_user(const struct layer *l, const struct mosq_line *line, const struct user *old,
                        struct json_object *given, struct user *fields, struct fault *fault)
{
    struct mosq_import *import = l->import;
    size_t others = import->overwrite ? 0 : keep_present_rights(given, old);
    fields->password_hash = old->password_hash;
    fields->enabled = old->enabled;
    fields->rights = rights_ref(old->rights);
    /* That Mosquitto checked no rights is no reason to widen those of a user that has some. */
    if (!import->acl_file && !import->dynamic_security)
        return true;
    if (!user_read_rights(given, fields, fault))
        return false;
    if (!user_same_rights(old, fields))
        adm_mosq_note(import, MOSQ_CHANGED, line, "the user of this name gets the imported rights");
    if (others)
        adm_mosq_note(import, MOSQ_WARNING, line,
                      "this user has %zu other rules or groups here; they stay, and may allow what "
                      "Mosquitto did not",
                      others);
    return true;
}

static bool fill_user(const struct layer *l, const struct mosq_account *account, bool has_login,
                      struct user *fields, struct fault *fault)
{
    struct mosq_import *import = l->import;
    const struct user *old = user_set_find(&l->change->before->users, account->name);
    struct mosq_line line = { account->file, account->line, .shown = account->name };
    struct json_object *given = given_rights(l, account);
    bool revises = old && !(import->overwrite && has_login);
    bool filled = revises ? revise_user(l, &line, old, given, fields, fault)
                          : user_read_rights(given, fields, fault);
    json_object_put(given);
    if (revises && has_login && !bytes_equal(account->hash, bytes_str(old->password_hash)))
        adm_mosq_note(import, MOSQ_SKIPPED, &line,
                      "a user of this name exists; it keeps its password%s unless you choose to "
                      "overwrite",
                      l->everything ? " and its rules" : "");
    else if (filled && old && !revises && !user_same_rights(old, fields))
        adm_mosq_note(import, MOSQ_CHANGED, &line,
                      "replaces the user of this name, and its password and rules");
    return filled;
}

/* Without has_login, the account is only a name in the ACL file. */
static bool import_user(struct layer *l, const struct mosq_account *account, bool has_login,
                        struct fault *fault)
{
    char *hash = bytes_dup(account->hash);
    struct user fields = { .name = account->name, .password_hash = hash, .enabled = true };
    bool filled = fill_user(l, account, has_login, &fields, fault);
    if (filled) {
        l->count(l->import, adm_change_put_user(l->change, &fields), fields.name);
        l->can_log_in += fields.enabled && *fields.password_hash;
    }
    rights_unref(fields.rights);
    free(hash);
    return filled ||
           fault_within(fault,
                        "%s: the rights of \"%.*s\": ", account->rights ? account->file : "aclFile",
                        BYTES_ARG(account->name));
}

/* A rule whose user has no password in Mosquitto's files. is_first: of that user's rules. */
static bool import_rule_user(struct layer *l, const struct mosq_rule *rule, bool is_first,
                             struct fault *fault)
{
    struct mosq_import *import = l->import;
    struct mosq_line line = { "aclFile", rule->line, .shown = rule->user };
    bool exists = user_set_find(&l->change->before->users, rule->user);
    if (!exists && (!import->names_from_certificates || rule->user.len > UINT16_MAX)) {
        adm_mosq_note(import, MOSQ_SKIPPED, &line,
                      "this rule's user has no password, here or in Mosquitto%s; create the user, "
                      "and import again",
                      import->takes_any_name ? ", so it gets the rights of anonymous clients" : "");
        return true;
    }
    if (!is_first)
        return true;
    if (!exists)
        adm_mosq_note(import, MOSQ_CHANGED, &line,
                      "becomes a user without a password, for the certificate of this name");
    return import_user(
        l, &(struct mosq_account){ rule->user, BYTES(""), line.file, line.number, NULL }, false,
        fault);
}

/* Both lists are in the order of names. */
static bool import_rule_users(struct layer *l, struct fault *fault)
{
    struct mosq_import *import = l->import;
    const struct mosq_account *accounts = BUF_ITEMS(&import->accounts, const struct mosq_account);
    const struct mosq_rule *rules = BUF_ITEMS(&import->rules, const struct mosq_rule);
    size_t count = BUF_COUNT(&import->accounts, struct mosq_account);
    size_t at = 0;
    for (size_t i = 0; i < BUF_COUNT(&import->rules, struct mosq_rule); i++) {
        struct bytes name = rules[i].user;
        while (at < count && bytes_compare(accounts[at].name, name) < 0)
            at++;
        bool has_account = at < count && bytes_equal(accounts[at].name, name);
        if (has_account && accounts[at].rights)
            adm_mosq_note(import, MOSQ_SKIPPED,
                          &(struct mosq_line){ "aclFile", rules[i].line, .shown = name },
                          "this user gets its rights from dynamic security alone");
        else if (name.len && !has_account &&
                 !import_rule_user(l, &rules[i], i == 0 || !bytes_equal(rules[i - 1].user, name),
                                   fault))
            return false;
    }
    return true;
}

static bool import_groups(struct mosq_import *import, struct adm_change *change,
                          struct fault *fault)
{
    struct json_object *groups = adm_change_json(change, SECTION_GROUPS);
    struct json_object *by_name = json_object_new_object();
    for (size_t i = 0; i < json_object_array_length(groups); i++) {
        struct json_object *group = json_object_array_get_idx(groups, i);
        jsonx_set(by_name, json_object_get_string(jsonx_get(group, "name")),
                  json_object_get(group));
    }
    for (size_t i = 0; i < json_object_array_length(import->groups); i++) {
        struct json_object *group = json_object_array_get_idx(import->groups, i);
        struct json_object *name = jsonx_get(group, "name");
        struct json_object *old = jsonx_get(by_name, json_object_get_string(name));
        struct mosq_line place = { .file = "dynamicSecurity", .shown = jsonx_bytes(name) };
        if (!old)
            json_object_array_add(groups, json_object_get(group));
        else if (import->overwrite)
            jsonx_set(old, "acl", json_object_get(jsonx_get(group, "acl")));
        else if (!json_object_equal(jsonx_get(old, "acl"), jsonx_get(group, "acl")))
            adm_mosq_note(import, MOSQ_WARNING, &place,
                          "a group of this name exists and differs; the imported members get the "
                          "rules that it has here, unless you choose to overwrite");
    }
    bool imported = adm_change_set(change, SECTION_GROUPS, groups, "groups", fault);
    json_object_put(by_name);
    json_object_put(groups);
    return imported;
}

static void warn_of_logins(const struct layer *l)
{
    struct mosq_import *import = l->import;
    if (l->everything && (import->accounts.len || import->anonymous))
        adm_mosq_note(import, MOSQ_WARNING, &whole_acl,
                      "there is no ACL file, so as in Mosquitto whoever is imported may use every "
                      "topic. Of those that start with $, that is $SYS, $aws and what the bridges "
                      "name; any other is not delivered until it has a rule");
    if (!import->acl_file && import->names_from_certificates)
        adm_mosq_note(import, MOSQ_CHANGED, &whole_acl,
                      "a certificate's name that is not a user has only sharedAcl here; give it "
                      "rights there");
    const struct auth_section *auth = l->change->before->sections[SECTION_AUTH];
    bool asks_users = auth_config_uses(auth->config, AUTH_BUILTIN);
    if (l->can_log_in && !asks_users)
        adm_mosq_note(import, MOSQ_WARNING, &whole_config,
                      "the users cannot log in until builtin is among the authentication sources");
    if (!l->can_log_in && !import->anonymous && !import->names_from_certificates)
        adm_mosq_note(import, MOSQ_WARNING, &whole_config,
                      "the import brings no user with a password and no anonymous clients, so "
                      "nobody can log in%s",
                      asks_users && !user_set_count(&l->change->before->users)
                          ? ""
                          : " who could not before");
}

bool adm_mosq_import_users(struct mosq_import *import, struct adm_change *change,
                           adm_mosq_effect_fn *count, struct fault *fault)
{
    struct layer l = { import, change, count, NULL, 0 };
    if (checks_no_rights(import)) {
        l.everything = json_object_new_array();
        adm_mosq_add_everything(import, l.everything, ACL_READ | ACL_WRITE);
    }
    bool imported = import_groups(import, change, fault);
    for (size_t i = 0; imported && i < BUF_COUNT(&import->accounts, struct mosq_account); i++)
        imported =
            import_user(&l, &BUF_ITEMS(&import->accounts, struct mosq_account)[i], true, fault);
    imported = imported && import_rule_users(&l, fault);
    warn_of_logins(&l);
    json_object_put(l.everything);
    return imported;
}

/* Takes rules. */
static void import_rule_list(struct mosq_import *import, struct json_object *settings,
                             const char *key, struct json_object *rules)
{
    size_t others = 0;
    struct json_object *merged = adm_mosq_merge(rules, jsonx_get(settings, key), &others);
    if (others)
        adm_mosq_note(
            import, MOSQ_WARNING, &whole_acl, "%s has %zu other rules here; they %s", key, others,
            import->overwrite ? "are removed" : "stay, and may allow what Mosquitto did not");
    jsonx_set(settings, key, import->overwrite ? rules : merged);
    json_object_put(import->overwrite ? merged : rules);
}

static struct json_object *anonymous_rules(const struct mosq_import *import)
{
    struct json_object *rules = adm_mosq_own_rules(import, BYTES(""));
    if (checks_no_rights(import))
        adm_mosq_add_everything(import, rules, ACL_READ | ACL_WRITE);
    if (!import->anonymous_acl)
        return rules;
    /* Mosquitto asks the plugin first. */
    size_t others = 0;
    struct json_object *both = adm_mosq_merge(import->anonymous_acl, rules, &others);
    json_object_put(rules);
    return both;
}

static bool has_other_users(const struct mosq_import *import, const struct adm_change *change)
{
    const struct mosq_account *accounts = BUF_ITEMS(&import->accounts, const struct mosq_account);
    size_t known = 0;
    for (size_t i = 0; i < BUF_COUNT(&import->accounts, struct mosq_account); i++)
        known += user_set_find(&change->before->users, accounts[i].name) != NULL;
    return known < user_set_count(&change->before->users);
}

void adm_mosq_import_rule_lists(struct mosq_import *import, const struct adm_change *change,
                                struct json_object *settings)
{
    if (import->acl_file || import->dynamic_security || import->anonymous)
        import_rule_list(import, settings, "anonymousAcl", anonymous_rules(import));
    if (!import->acl_file)
        return;
    struct json_object *patterns = adm_mosq_shared_rules(import);
    if (json_object_array_length(patterns) && has_other_users(import, change))
        adm_mosq_note(import, MOSQ_WARNING, &whole_acl,
                      "the patterns also apply to the users that are here already");
    import_rule_list(import, settings, "sharedAcl", patterns);
}
