#include "adminsrv/http/caller.h"

#include <microhttpd.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "adminsrv/account/account.h"
#include "adminsrv/base/app.h"
#include "adminsrv/http/query.h"
#include "adminsrv/state/state.h"
#include "common/base/buf.h"
#include "common/base/mem.h"
#include "common/config/config.h"

static bool is_trusted(const struct cidr_list *trusted, const struct address *address)
{
    return cidr_contains(trusted->ranges, trusted->count, address);
}

/* Takes the last entry off a list with commas between. Some proxies add the port. */
static bool take_last_hop(struct bytes *list, struct address *hop)
{
    size_t start = list->len;
    while (start && list->ptr[start - 1] != ',')
        start--;
    char entry[2 * ADDRESS_TEXT_MAX];
    bool whole =
        bytes_copy_text(entry, sizeof entry, bytes_skip(*list, start)) == list->len - start;
    list->len = start ? start - 1 : 0;

    char *ip = entry + strspn(entry, " \t[");
    bool one_colon = strchr(ip, ':') == strrchr(ip, ':');
    ip[strcspn(ip, one_colon ? ": \t" : "] \t")] = 0;
    return whole && address_parse_ip(hop, ip);
}

bool adm_follow_proxies(const struct cidr_list *trusted, struct bytes list, struct address *address)
{
    while (list.len && is_trusted(trusted, address)) {
        struct address hop;
        if (!take_last_hop(&list, &hop))
            return false;
        *address = hop;
    }
    return !list.len;
}

static enum MHD_Result join_forwarded_for(void *list, enum MHD_ValueKind kind, const char *name,
                                          const char *value)
{
    (void)kind;
    if (strcasecmp(name, "X-Forwarded-For") == 0)
        buf_printf(list, "%s%s", ((struct buf *)list)->len ? "," : "", value);
    return MHD_YES;
}

static bool was_forwarded(const struct adm_request *request)
{
    static const char *const signs[] = { "X-Forwarded-For",  "X-Real-IP",         "Forwarded",
                                         "X-Forwarded-Host", "X-Forwarded-Proto", "Via" };
    for (size_t i = 0; i < ARRAY_LEN(signs); i++) {
        if (adm_header(request, signs[i]))
            return true;
    }
    return false;
}

static bool find_peer(const struct adm_request *request, struct address *peer)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
    return info && info->client_addr && address_from_sockaddr(peer, info->client_addr);
}

/* A header that counts only if a trusted proxy sent it. */
static const char *proxy_header(const struct adm_request *request, const char *name)
{
    struct address peer;
    bool trusted =
        find_peer(request, &peer) && is_trusted(&request->app->config->web.trusted_proxies, &peer);
    return trusted ? adm_header(request, name) : NULL;
}

static bool is_loopback_ip(const char *text)
{
    struct address ip;
    return address_parse_ip(&ip, text) && address_is_loopback(&ip);
}

/* authority is a host with or without a port. */
static bool names_loopback(const char *authority)
{
    bool bracketed = *authority == '[';
    authority += bracketed;
    char *host = bytes_dup(bytes_of(authority, strcspn(authority, bracketed ? "]" : ":")));
    bool loopback = strcasecmp(host, "localhost") == 0 || is_loopback_ip(host);
    free(host);
    return loopback;
}

/* A private address proves nothing, as NAT and port mappings give one to anybody. Nor does
 * loopback by itself:
 * - A proxy on this machine calls from there. Trusted or not, it may pass on what the client wrote,
 *   so no forwarded request counts. nginx adds no header unless told to, but then speaks HTTP/1.0.
 * - A site can point its own name at loopback once its page is loaded (DNS rebinding). The
 *   browser then sends that name as the Host. */
static bool is_local(const struct adm_request *request, const char *version)
{
    struct address peer;
    const char *host = adm_header(request, MHD_HTTP_HEADER_HOST);
    const char *origin = adm_header(request, "Origin");
    const char *authority = origin ? strstr(origin, "://") : NULL;
    return find_peer(request, &peer) && address_is_loopback(&peer) && !was_forwarded(request) &&
           strcmp(version, MHD_HTTP_VERSION_1_0) != 0 && host && names_loopback(host) &&
           (!origin || (authority && names_loopback(authority + strlen("://"))));
}

static void locate(struct adm_request *request, enum adm_endpoint_kind endpoint)
{
    struct adm_caller *caller = &request->caller;
    caller->has_address = find_peer(request, &caller->address);

    struct buf list = { 0 };
    MHD_get_connection_values(request->connection, MHD_HEADER_KIND, join_forwarded_for, &list);
    struct bytes hops = list.len ? buf_bytes(&list) : bytes_str(adm_header(request, "X-Real-IP"));
    adm_follow_proxies(&request->app->config->web.trusted_proxies, hops, &caller->address);
    buf_deinit(&list);

    const char *scheme = proxy_header(request, "X-Forwarded-Proto");
    caller->secure =
        endpoint == ADM_ENDPOINT_TLS || (scheme && strncasecmp(scheme, "https", 5) == 0);
}

static const char *bearer_token(const struct adm_request *request)
{
    static const char scheme[] = "Bearer ";
    const char *value = adm_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    if (!value || strncasecmp(value, scheme, strlen(scheme)) != 0)
        return NULL; /* Basic, say, meant for a proxy in front */
    value += strlen(scheme);
    return value + strspn(value, " ");
}

/* These two fill in who the caller is, or return false. */
static bool recognise_token(struct adm_app *app, const char *token, struct adm_caller *caller)
{
    struct adm_token_grant grant;
    if (!adm_state_find_token(app->state, bytes_of(token, strcspn(token, " \t")), &grant))
        return false;
    caller->role = adm_role_of(grant.role);
    (void)snprintf(caller->name, sizeof caller->name, "token:%s", grant.name);
    return true;
}

static bool recognise(struct adm_app *app, enum adm_way way, const char *credential,
                      struct adm_caller *caller)
{
    if (way == ADM_WAY_TOKEN ? !recognise_token(app, credential, caller)
                             : !adm_account_find_login(app->account, credential, caller))
        return false;
    caller->way = way;
    caller->credential = credential;
    return true;
}

void adm_caller_name_cookie(struct adm_app *app)
{
    char host[UV_MAXHOSTNAMESIZE] = "";
    uv_os_gethostname(host, &(size_t){ sizeof host });
    char *place =
        mem_printf("%s %s %s", host, app->config->web.addr.text, app->config->web.tls_addr.text);
    char digest[PASSWORD_TOKEN_HASH_SIZE];
    password_hash_token(bytes_str(place), digest);
    free(place);
    (void)snprintf(app->cookie_name, sizeof app->cookie_name, "elx_session_%.8s", digest);
}

void adm_caller_identify(struct adm_request *request, enum adm_endpoint_kind endpoint,
                         const char *version)
{
    struct adm_app *app = request->app;
    struct adm_caller *caller = &request->caller;
    if (endpoint == ADM_ENDPOINT_CTL) {
        *caller = (struct adm_caller){
            .way = ADM_WAY_CTL, .role = ADM_ROLE_ADMIN, .name = "ctl", .local = true
        };
        return;
    }
    locate(request, endpoint);
    caller->local = is_local(request, version);

    const char *token = bearer_token(request);
    const char *cookie =
        MHD_lookup_connection_value(request->connection, MHD_COOKIE_KIND, app->cookie_name);
    if (token)
        recognise(app, ADM_WAY_TOKEN, token, caller);
    else if (cookie)
        recognise(app, ADM_WAY_COOKIE, cookie, caller);
}

bool adm_caller_confirm(struct adm_app *app, const struct adm_caller *caller, struct fault *fault)
{
    struct adm_caller now = { 0 };
    if (caller->way == ADM_WAY_CTL)
        return true;
    if (!caller->credential || !recognise(app, caller->way, caller->credential, &now))
        return fault_set(fault, FAULT_UNAUTHORIZED, "the login or token is no longer valid");
    return now.role >= caller->role ||
           fault_set(fault, FAULT_FORBIDDEN, "your role has become %s", adm_role_name(now.role));
}

/* Browsers say where a request comes from, and pages cannot alter that. Other clients say
 * nothing, and hold no cookie that a foreign page could borrow. */
static bool is_same_origin(const struct adm_request *request)
{
    const char *site = adm_header(request, "Sec-Fetch-Site");
    if (site) /* sent over TLS and to localhost; true even where a proxy rewrites Host */
        return strcmp(site, "same-origin") == 0;
    const char *origin = adm_header(request, "Origin");
    if (!origin)
        return true;
    const char *host = proxy_header(request, "X-Forwarded-Host");
    if (!host)
        host = adm_header(request, MHD_HTTP_HEADER_HOST);
    const char *authority = strstr(origin, "://");
    return host && authority && strcasecmp(authority + strlen("://"), host) == 0;
}

static bool has_role(const struct adm_caller *caller, enum adm_role role, bool reads,
                     struct fault *fault)
{
    bool by_token = caller->way == ADM_WAY_TOKEN;
    bool is_viewer = caller->role == ADM_ROLE_VIEWER;
    if (by_token && is_viewer && !reads)
        return fault_set(fault, FAULT_READ_ONLY, "this token is read-only");
    /* A token has no account of its own, so it would be changing that of config.json. */
    if (role == ADM_ROLE_NEWCOMER)
        role = by_token && !reads ? ADM_ROLE_ADMIN : ADM_ROLE_VIEWER;
    return caller->role >= role || fault_set(fault, is_viewer ? FAULT_READ_ONLY : FAULT_FORBIDDEN,
                                             "this takes the role %s, and yours is %s",
                                             adm_role_name(role), adm_role_name(caller->role));
}

bool adm_caller_admit(const struct adm_request *request, enum adm_role role, const char *method,
                      struct fault *fault)
{
    const struct adm_caller *caller = &request->caller;
    bool reads =
        strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0 || strcmp(method, "OPTIONS") == 0;
    if (role != ADM_ROLE_ANYONE && caller->way == ADM_WAY_NONE)
        return fault_set(fault, FAULT_UNAUTHORIZED, "%s",
                         bearer_token(request) ? "the token is unknown, revoked or expired"
                                               : "log in, or send Authorization: Bearer TOKEN");
    bool by_browser = caller->way == ADM_WAY_COOKIE || caller->way == ADM_WAY_NONE;
    if (by_browser && !reads && !is_same_origin(request))
        return fault_set(fault, FAULT_FORBIDDEN,
                         "Origin: the request comes from another site (a proxy must pass Host on)");
    if (role == ADM_ROLE_ANYONE)
        return true;
    if (!has_role(caller, role, reads, fault))
        return false;
    if (role != ADM_ROLE_NEWCOMER && adm_account_must_change(request->app->account, caller))
        return fault_set(fault, FAULT_PASSWORD_CHANGE_REQUIRED,
                         "change the default password first, with PATCH /api/profile");
    return true;
}
