/* Who is calling, from where, and whether they may. */
#pragma once

#include "adminsrv/http/route.h"

struct cidr_list;

enum adm_endpoint_kind { ADM_ENDPOINT_WEB, ADM_ENDPOINT_TLS, ADM_ENDPOINT_CTL };

/* A browser keeps one set of cookies for all the ports of a host, so each broker needs a name of
 * its own: one made from its machine, or container, and its web ports. */
void adm_caller_name_cookie(struct adm_app *app);
/* Fills in request->caller. Credentials that are not valid leave it as nobody. version is
 * the request's, of HTTP. */
void adm_caller_identify(struct adm_request *request, enum adm_endpoint_kind endpoint,
                         const char *version);
bool adm_caller_admit(const struct adm_request *request, enum adm_role role, const char *method,
                      struct fault *fault);
/* Whether the credential that identified the caller is valid still, and for as much. */
bool adm_caller_confirm(struct adm_app *app, const struct adm_caller *caller, struct fault *fault);

/* Follows an X-Forwarded-For list back from *address for as long as it is a trusted proxy. False
 * unless that leads to the list's start: the last address reached is then an unknown proxy's. */
bool adm_follow_proxies(const struct cidr_list *trusted, struct bytes list,
                        struct address *address);
