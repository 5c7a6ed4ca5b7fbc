#include "brokerd/core/loops/naming.h"

#include "brokerd/core/loops/hold.h"

enum { MAX_NAMED_BYTES = 100 };

static void name_session(struct buf *text, const struct bk_session *session)
{
    char name[MAX_NAMED_BYTES];
    bytes_copy_text(name, sizeof name, bk_session_name(session));
    bool is_named = session->kind > BK_KIND_GROUP && session->receiver;
    buf_printf(text, "%s \"%s\"", is_named ? session->receiver->type->label : "client", name);
}

void bk_naming_describe(struct bytes topic, const struct bk_session *sender,
                        const struct bk_plan *plan, bool any_client, char out[BK_NAMING_SIZE])
{
    char shown[MAX_NAMED_BYTES];
    struct buf text = { 0 };
    bytes_copy_text(shown, sizeof shown, topic);
    buf_printf(&text, "a message on \"%s\" keeps coming in by ", shown);
    if (sender)
        name_session(&text, sender);
    else
        buf_printf(&text, "$delayed");
    const char *joint = " and leaving by ";
    /* The bridges first, since the text may be cut short. */
    for (int clients = 0; clients <= any_client; clients++) {
        const struct bk_target *t = BUF_ITEMS(&plan->targets, struct bk_target);
        for (size_t left = BUF_COUNT(&plan->targets, struct bk_target); left; left--, t++) {
            if (!bk_hold_is_way(t->session, clients) || (clients && t->session->relay) ||
                text.len >= BK_NAMING_SIZE)
                continue;
            buf_printf(&text, "%s", joint);
            name_session(&text, t->session);
            joint = ", ";
        }
    }
    bytes_copy_text(out, BK_NAMING_SIZE, buf_bytes(&text));
    buf_deinit(&text);
}
