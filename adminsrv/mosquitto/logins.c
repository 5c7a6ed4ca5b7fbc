#include "adminsrv/mosquitto/logins.h"

#include <stdlib.h>

#include "adminsrv/mosquitto/text.h"
#include "common/base/mem.h"

/* By a part of the file's name. */
static const struct {
    const char *name;
    enum mosq_plugin kind;
} known_plugins[] = {
    { "mosquitto_password_file", MOSQ_PLUGIN_PASSWORDS },
    { "mosquitto_acl_file", MOSQ_PLUGIN_ACL },
    { "mosquitto_dynamic_security", MOSQ_PLUGIN_DYNAMIC_SECURITY },
    { "mosquitto_persist_sqlite", MOSQ_PLUGIN_HARMLESS },
    { "mosquitto_sparkplug_aware", MOSQ_PLUGIN_HARMLESS },
};

static void name_file(struct mosq_import *import, struct mosq_line *first,
                      const struct mosq_line *line)
{
    if (!first->number)
        *first = *line;
    else if (!bytes_equal(first->text, line->text))
        adm_mosq_note(import, MOSQ_ERROR, line,
                      "all listeners here share users and rights, so only %.*s is imported",
                      BYTES_ARG(first->text));
}

static void give_rights(struct mosq_logins *logins, struct mosq_listener *listener)
{
    listener->has_rights |= logins->per_listener;
    logins->rights_for_all |= !logins->per_listener;
}

/* Returns whether the plugin decides on rights. */
static bool load_plugin(struct mosq_import *import, struct mosq_logins *logins,
                        const struct mosq_line *line)
{
    enum mosq_plugin kind = MOSQ_PLUGIN_UNKNOWN;
    for (size_t i = 0; i < ARRAY_LEN(known_plugins); i++) {
        if (adm_mosq_holds(line->text, known_plugins[i].name))
            kind = known_plugins[i].kind;
    }
    logins->latest_plugin = kind;
    if (kind == MOSQ_PLUGIN_HARMLESS) {
        adm_mosq_note(import, MOSQ_SKIPPED, line, "this plugin does not come over");
    } else if (kind == MOSQ_PLUGIN_DYNAMIC_SECURITY) {
        logins->dynamic_security = *line;
    } else if (kind == MOSQ_PLUGIN_UNKNOWN) {
        logins->unknown_plugin = *line;
        adm_mosq_note(import, MOSQ_WARNING, line,
                      "this plugin does not come over, nor do the users and rights that it holds; "
                      "create them here, or set up an SQL, HTTP or JWT source");
    }
    return kind != MOSQ_PLUGIN_HARMLESS && kind != MOSQ_PLUGIN_PASSWORDS;
}

/* plugin_load NAME PATH, which holds only on the listeners that say plugin_use NAME. */
static void load_named_plugin(struct mosq_import *import, struct mosq_logins *logins,
                              const struct mosq_line *line)
{
    struct mosq_line path = *line;
    char *name = bytes_dup(adm_mosq_word(&path.text));
    if (!logins->rights_plugins)
        logins->rights_plugins = json_object_new_object();
    if (load_plugin(import, logins, &path))
        jsonx_set_bool(logins->rights_plugins, name, true);
    free(name);
}

/* An option belongs to the plugin before it. Another's value may be a secret. */
static void read_plugin_option(struct mosq_import *import, struct mosq_logins *logins,
                               struct bytes name, const struct mosq_line *line)
{
    enum mosq_plugin plugin = logins->latest_plugin;
    if (plugin == MOSQ_PLUGIN_PASSWORDS && adm_mosq_is(name, "password_file"))
        name_file(import, &logins->password_file, line);
    else if (plugin == MOSQ_PLUGIN_ACL && adm_mosq_is(name, "acl_file"))
        name_file(import, &logins->acl_file, line);
    else if (plugin == MOSQ_PLUGIN_DYNAMIC_SECURITY && adm_mosq_is(name, "config_file"))
        name_file(import, &logins->dynamic_security_file, line);
    else
        adm_mosq_note(import, MOSQ_SKIPPED, line, "this option of a plugin does not come over");
}

bool adm_mosq_login_option(struct mosq_import *import, struct mosq_logins *logins,
                           struct mosq_listener *listener, struct bytes key,
                           const struct mosq_line *line)
{
    if (bytes_starts_with(key, BYTES("plugin_opt_"))) {
        read_plugin_option(import, logins, bytes_skip(key, strlen("plugin_opt_")), line);
    } else if (bytes_starts_with(key, BYTES("auth_opt_"))) {
        read_plugin_option(import, logins, bytes_skip(key, strlen("auth_opt_")), line);
    } else if (adm_mosq_is(key, "password_file")) {
        name_file(import, &logins->password_file, line);
    } else if (adm_mosq_is(key, "acl_file")) {
        name_file(import, &logins->acl_file, line);
        give_rights(logins, listener);
    } else if (adm_mosq_is_among(key, "plugin auth_plugin")) {
        if (load_plugin(import, logins, line))
            give_rights(logins, listener);
    } else if (adm_mosq_is(key, "global_plugin")) {
        logins->rights_for_all |= load_plugin(import, logins, line);
    } else if (adm_mosq_is(key, "plugin_load")) {
        load_named_plugin(import, logins, line);
    } else if (adm_mosq_is(key, "plugin_use")) {
        char *name = bytes_dup(line->text);
        listener->has_rights |= jsonx_get(logins->rights_plugins, name) != NULL;
        free(name);
    } else {
        return false;
    }
    return true;
}

const struct mosq_line *adm_mosq_unread_plugin(const struct mosq_import *import,
                                               const struct mosq_logins *logins)
{
    if (logins->unknown_plugin.number)
        return &logins->unknown_plugin;
    return logins->dynamic_security.number && !import->dynamic_security ? &logins->dynamic_security
                                                                        : NULL;
}

/* Without an ACL file everyone may do everything, so that is assumed only where it is certain. */
static void check_named_files(struct mosq_import *import, const struct mosq_logins *logins)
{
    if (logins->password_file.number && !import->password_file)
        adm_mosq_note(import, MOSQ_WARNING, &logins->password_file,
                      "this file did not come with the request, so its users are not imported");
    if (logins->dynamic_security.number && !import->dynamic_security)
        adm_mosq_note(import, MOSQ_WARNING, &logins->dynamic_security,
                      "its dynamic-security.json did not come with the request, so its clients "
                      "and rights are not imported");
    const struct mosq_line *plugin = adm_mosq_unread_plugin(import, logins);
    bool lacks_acl = logins->acl_file.number && !import->acl_file;
    import->rights_unknown = lacks_acl || plugin;
    if (lacks_acl)
        adm_mosq_note(import,
                      import->password_file || import->anonymous ? MOSQ_ERROR : MOSQ_WARNING,
                      &logins->acl_file,
                      "no ACL file came with the request, so the rights that this gives are "
                      "unknown; whoever is imported without them gets none");
    else if (plugin && (import->password_file || import->acl_file))
        adm_mosq_note(import, MOSQ_WARNING, plugin, "%s",
                      import->acl_file
                          ? "the ACL file is imported without what this plugin allowed or denied"
                          : "the rights that this plugin gave are unknown, so the users of the "
                            "password file get none");
}

void adm_mosq_logins_end(struct mosq_import *import, struct mosq_logins *logins,
                         const struct mosq_listener *listeners, size_t count)
{
    check_named_files(import, logins);
    bool some_have_rights =
        logins->acl_file.number || logins->dynamic_security.number || logins->unknown_plugin.number;
    for (size_t i = 0; some_have_rights && !logins->rights_for_all && i < count; i++) {
        if (!listeners[i].has_rights)
            adm_mosq_note(import, MOSQ_WARNING, &listeners[i].line,
                          "this listener's clients could use every topic, and here have the same "
                          "rights as all others; give them a user with the rules that they need");
    }
    json_object_put(logins->rights_plugins);
}
