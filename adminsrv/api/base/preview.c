#include "adminsrv/api/base/preview.h"

#include "adminsrv/http/etag.h"
#include "adminsrv/http/query.h"

bool adm_preview_check(const struct adm_request *request, struct adm_reply *reply,
                       const struct adm_change *change, struct json_object *input,
                       struct fault *fault)
{
    if (!change->dry_run && !adm_header(request, "If-Match")) {
        json_object_put(input);
        return true;
    }
    json_object_array_add(input, json_object_new_string(change->before->digest));
    struct adm_etag tag = adm_etag_of(request, input);
    if (!adm_etag_check(request, tag, fault))
        return fault_set(fault, FAULT_CHANGED,
                         "If-Match: the broker's users or settings, or what is imported, have "
                         "changed since the dry run; nothing was imported");
    if (change->dry_run) {
        adm_etag_reply(reply, tag);
        jsonx_set_text(reply->json, "etag", tag.text);
    }
    return true;
}
