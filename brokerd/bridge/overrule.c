#include "brokerd/bridge/overrule.h"

#include <stdlib.h>

#include "brokerd/core/messages.h"
#include "common/mqtt/topic.h"

static void forget(struct bk_link *link, struct bytes topic)
{
    bk_link_set_note(link, BK_NOTE_OVERRULED, topic, BYTES(""));
}

void bk_overrule(struct bk_link *link, struct bk_content *content, struct bytes topic)
{
    const struct tree_node *ours = bk_core_find_retained(link->broker->core, topic);
    content->retain = false;
    if (ours && bk_core_retained_equals(ours, content->payload))
        forget(link, topic);
    else
        bk_link_set_note(link, BK_NOTE_OVERRULED, topic, content->topic);
}

bool bk_overrule_admits(struct bk_link *link, struct bk_content *content, struct bytes topic)
{
    if (!bk_link_note(link, BK_NOTE_OVERRULED, topic).len)
        return false;
    forget(link, topic);
    content->retain = false;
    content->qos = 1;          /* it must reach whoever had the other one queued */
    content->path = BYTES(""); /* or it is dropped for having been here */
    return true;
}

/* False if subscribers are still owed it. */
static bool restate(struct bk_link *link, struct bytes topic, struct bytes before_rewriting)
{
    struct bk_core *core = link->broker->core;
    const struct tree_node *node = bk_core_find_retained(core, topic);
    struct bk_content copy = { .topic = before_rewriting, .expires_ms = BK_NEVER, .qos = 1 };
    if (bk_receiver_wrote(&link->receiver, node)) /* a later value of the peer's has been heard */
        return true;
    if (node) {
        struct bk_content ours = bk_core_retained_content(node);
        if (!bk_content_whole(&ours))
            return false;
        copy.properties = ours.properties;
        copy.payload = ours.payload;
        copy.expires_ms = ours.expires_ms;
    }
    return !bk_receiver_publish(core, &link->receiver, &copy, &link->rates).refusal;
}

bool bk_overrule_restate(struct bk_link *link, size_t most)
{
    struct buf topic = { 0 };
    struct bytes note;
    while (most && (note = bk_link_next_note(link, BK_NOTE_OVERRULED, &topic)).len) {
        bool is_damaged = note.len > UINT16_MAX || !bytes_is_text(note) || !topic_name_valid(note);
        char *name = bytes_dup(note);
        if (is_damaged || restate(link, buf_bytes(&topic), bytes_str(name))) {
            forget(link, buf_bytes(&topic));
            most--;
        }
        free(name);
    }
    buf_deinit(&topic);
    return most > 0;
}
