#include "brokerd/core/session/credentials.h"

struct bk_credentials *bk_credentials_new(const struct address *peer, struct bytes certificate,
                                          struct bytes binding)
{
    struct bk_credentials *made = mem_alloc(sizeof *made + certificate.len + binding.len);
    *made = (struct bk_credentials){ *peer, (uint32_t)certificate.len, (uint32_t)binding.len };
    bytes_put(bytes_put(made->data, certificate), binding);
    return made;
}

struct bk_credentials *bk_credentials_restore(struct bytes ip, struct bytes certificate,
                                              struct bytes binding)
{
    struct address peer = { 0 };
    if (ip.len == sizeof peer.ip)
        bytes_put(peer.ip, ip);
    else if (!certificate.len && !binding.len)
        return NULL;
    return bk_credentials_new(&peer, certificate, binding);
}

struct bytes bk_credentials_ip(const struct bk_credentials *credentials)
{
    return credentials ? bytes_of(credentials->peer.ip, sizeof credentials->peer.ip) : BYTES("");
}

struct bytes bk_credentials_certificate(const struct bk_credentials *credentials)
{
    return credentials ? bytes_of(credentials->data, credentials->certificate_len) : BYTES("");
}

struct bytes bk_credentials_binding(const struct bk_credentials *credentials)
{
    return credentials ? bytes_of(credentials->data + credentials->certificate_len,
                                  credentials->binding_len)
                       : BYTES("");
}

enum reason bk_credentials_refusal(const struct bk_base *base, const struct bk_account *owner,
                                   struct bytes client_id, const struct bk_credentials *credentials)
{
    const struct bk_authenticator *auth = &base->auth;
    struct bytes name = bk_account_name(owner);
    struct rights *rights;
    bool enabled = true;
    if (owner->source == BK_SOURCE_BROKER)
        return REASON_NONE;
    if (owner->source == BK_SOURCE_BUILTIN &&
        !auth->find_user(auth->context, owner->user_id, name, &rights, &enabled))
        return REASON_USER_DELETED;
    if (!enabled)
        return REASON_USER_DISABLED;
    enum reason of_name = auth->name_refusal(auth->context, owner->source, name);
    if (of_name != REASON_NONE)
        return of_name;
    struct bk_login who = { .client_id = client_id, .username = name };
    if (credentials)
        who.peer = credentials->peer;
    if (owner->source == BK_SOURCE_ANONYMOUS && credentials &&
        !broker_settings_admit_anonymous(&base->settings, &who.peer))
        return REASON_ANONYMOUS_NOT_ALLOWED;
    if (auth->banned(auth->context, &who))
        return REASON_BANNED;
    struct bytes certificate = bk_credentials_certificate(credentials);
    return certificate.len && base->io.revoked(base->io.context, certificate)
               ? REASON_CLIENT_CERTIFICATE_REVOKED
               : REASON_NONE;
}
