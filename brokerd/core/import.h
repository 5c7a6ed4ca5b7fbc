/* Taking over another broker's sessions. Each starts offline, as if its client had just left, and
 * is held to the same rights and limits as any. These return REASON_NONE, or why nothing was done.
 */
#pragma once

#include "brokerd/core/api/content.h"
#include "brokerd/core/api/receiver_type.h"

struct bk_core;

struct bk_imported_session {
    struct bytes client_id; /* not empty, and no session has it */
    struct bytes username;  /* empty for an anonymous client */
    bool by_certificate;    /* a name that is no user's is a certificate's */
    uint32_t expiry_s;      /* not 0 */
};

enum reason bk_core_import_session(struct bk_core *core, const struct bk_imported_session *given);
/* options are those of SUBSCRIBE; no retained message is owed. A filter under which the session may
 * read nothing is passed over, and that is no failure. */
enum reason bk_core_import_subscription(struct bk_core *core, struct bk_session *session,
                                        struct bytes text, uint8_t options, uint32_t identifier);
/* NULL unless a receiver of this kind and name is attached, and subscribes to something. */
struct bk_session *bk_core_find_receiver_session(const struct bk_core *core, uint8_t kind,
                                                 struct bytes name);
/* Queues content, filled in as for bk_core_publish(), for this session alone. identifier is that
 * of the subscription, or 0. A loss of this message, or of one that made room, is the result. */
enum reason bk_core_import_message(struct bk_core *core, struct bk_session *session,
                                   struct bk_content *content, uint32_t identifier);
