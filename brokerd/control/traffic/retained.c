#include "brokerd/control/traffic/retained.h"

#include "brokerd/core/messages.h"

#include <stdlib.h>

#include "brokerd/app/broker.h"
#include "brokerd/control/request/listing.h"
#include "brokerd/control/request/message_json.h"
#include "common/mqtt/topic.h"

enum { MAX_COUNTED_CHILDREN = 1000, RANKS_PER_SEEK = 256, DELETIONS_PER_STEP = 32 };

/* A message that is to be deleted. */
struct match {
    struct heap_node by_id;
    size_t topic_len;
    uint8_t topic[];
};

struct deletion {
    struct bk_job job;
    struct bytes filter;
    struct buf cursor;
    uint64_t up_to;  /* a message with a higher id has come since the count, and stays */
    uint64_t newest; /* of the matches */
    bool all_found;
    struct heap matches;
    int64_t count;
};

static void topic_key(const struct tree_node *node, struct buf *out)
{
    buf_append(out, bk_core_retained_topic(node));
}

static size_t rank_of(const struct tree *tree, struct bytes key)
{
    return tree_rank(tree, &key);
}

/* Sets key to the first that sorts after topic and all below it. */
static struct bytes after_branch(struct buf *key, struct bytes topic)
{
    key->len = 0;
    buf_append(key, topic);
    buf_append(key, BYTES(BK_RETAINED_AFTER_BRANCH));
    return buf_bytes(key);
}

static struct json_object *retained_to_json(const struct bk_listing *listing,
                                            const struct bk_content *content)
{
    const struct bk_core *core = listing->core;
    int64_t age_ms = bk_core_utc_ms(core) - content->created_utc_ms;
    struct json_object *item = bk_message_to_json(content, listing->max_payload);
    jsonx_set_time(item, "time", content->created_utc_ms);
    jsonx_set_int(item, "ageSeconds", age_ms > 0 ? age_ms / 1000 : 0);
    bk_set_time(item, "expiresAt", core, content->expires_ms);
    bk_message_add_properties(item, core, content);
    return item;
}

/* retained.list */

/* Narrows the listing to the branch that a filter lies in, and counts it if that is the match. */
static void narrow(struct bk_listing *listing, struct bytes filter)
{
    const struct tree *tree = listing->tree;
    size_t fixed = 0;
    while (fixed < filter.len && filter.ptr[fixed] != '+' && filter.ptr[fixed] != '#')
        fixed++;
    listing->total_known = fixed < filter.len && filter.ptr[fixed] == '#';

    if (fixed == filter.len) {
        buf_append(&listing->from, filter);
        buf_printf(&listing->until, "%.*s/", BYTES_ARG(filter));
    } else if (fixed == 0) {
        listing->total -= rank_of(tree, BYTES("%")) - rank_of(tree, BYTES("$"));
    } else {
        struct bytes branch = bytes_of(filter.ptr, fixed - 1);
        buf_append(&listing->from, branch);
        listing->total =
            rank_of(tree, after_branch(&listing->until, branch)) - rank_of(tree, branch);
    }
}

static bool begin_retained(struct bk_listing *listing, struct json_object *args,
                           struct fault *fault)
{
    listing->tree = bk_core_retained(listing->core);
    listing->total_known = true;
    listing->total = tree_count(listing->tree);
    /* An empty field of a form asks for no filter. */
    if (jsonx_bytes(jsonx_get(args, "filter")).len == 0)
        return true;
    if (!bk_read_filter(args, "filter", &listing->subject, fault))
        return false;
    narrow(listing, listing->subject);
    return true;
}

/* The next rank that the filter could match, after a topic that it does not. A seek costs as much
 * as many visits, so it is tried now and then, and again at once while it keeps paying. */
static size_t pass_mismatch(struct bk_listing *listing, struct bytes topic)
{
    if (listing->rank % RANKS_PER_SEEK && listing->run_len > 1)
        return listing->rank + 1;
    size_t budget = 1;
    listing->scratch.len = 0;
    listing->effort += RANKS_PER_SEEK / 8;
    buf_append(&listing->scratch, topic);
    bk_core_next_retained(listing->core, listing->subject, &listing->scratch, &budget);
    return budget ? tree_count(listing->tree)
                  : rank_of(listing->tree, buf_bytes(&listing->scratch));
}

static size_t visit_retained(struct bk_listing *listing, struct tree_node *node)
{
    struct bytes topic = bk_core_retained_topic(node);
    if (listing->subject.ptr && !topic_matches(listing->subject, topic))
        return pass_mismatch(listing, topic);
    if (!bk_listing_finds(listing, topic))
        return listing->rank + 1;
    struct bk_content content = bk_core_retained_content(node);
    if (bk_listing_awaits(listing, &content))
        return listing->rank;
    if (bk_listing_offer(listing))
        bk_listing_add(listing, retained_to_json(listing, &content));
    return listing->rank + 1;
}

void bk_command_retained_list(struct bk_broker *broker, struct json_object *args,
                              struct ipc_call *call)
{
    static const struct bk_list_kind kind = { begin_retained, topic_key, NULL, visit_retained,
                                              bk_core_prefetch_retained };
    bk_listing_start(broker, &kind, args, call);
}

/* topics.list */

static bool begin_topics(struct bk_listing *listing, struct json_object *args, struct fault *fault)
{
    listing->tree = bk_core_retained(listing->core);
    if (!jsonx_read_bytes(args, "prefix", &listing->subject, fault))
        return false;
    struct bytes prefix = listing->subject;
    if (prefix.len == 0)
        return true;
    if (prefix.ptr[prefix.len - 1] != '/')
        return fault_set(fault, FAULT_INVALID_INPUT, "prefix: must be empty or end with a slash");
    buf_append(&listing->from, prefix);
    after_branch(&listing->until, bytes_of(prefix.ptr, prefix.len - 1));
    return true;
}

/* The node's topic, down to the end of the level that starts at offset. */
static struct bytes branch_of(const struct tree_node *node, size_t offset)
{
    struct bytes topic = bk_core_retained_topic(node);
    while (offset < topic.len && topic.ptr[offset] != '/')
        offset++;
    return bytes_of(topic.ptr, offset);
}

/* The rank after a branch that holds rank. Most are one topic, which a look at the next shows. */
static size_t end_of_branch(struct bk_listing *listing, struct bytes branch, size_t rank)
{
    const struct tree_node *next = bk_listing_at(listing, rank + 1);
    struct bytes topic = next ? bk_core_retained_topic(next) : BYTES("");
    if (topic.len <= branch.len || topic.ptr[branch.len] != '/' ||
        !bytes_starts_with(topic, branch))
        return rank + 1;
    return rank_of(listing->tree, after_branch(&listing->scratch, branch));
}

static int64_t count_children(struct bk_listing *listing, struct bytes parent, size_t rank,
                              size_t end)
{
    int64_t count = 0;
    for (; rank < end && count < MAX_COUNTED_CHILDREN; count++)
        rank =
            end_of_branch(listing, branch_of(bk_listing_at(listing, rank), parent.len + 1), rank);
    listing->effort += (size_t)count;
    return count;
}

static void add_branch(struct bk_listing *listing, struct bytes branch, size_t first, size_t end)
{
    struct bk_content content = bk_core_retained_content(tree_at(listing->tree, first));
    bool retained = content.topic.len == branch.len;
    struct json_object *item = json_object_new_object();
    jsonx_set_bytes(item, "name", bytes_skip(branch, listing->subject.len));
    jsonx_set_bytes(item, "topic", branch);
    jsonx_set_int(item, "children", count_children(listing, branch, first + retained, end));
    jsonx_set_int(item, "count", (int64_t)(end - first));
    jsonx_set(item, "retained", retained ? retained_to_json(listing, &content) : NULL);
    bk_listing_add(listing, item);
}

static size_t visit_branch(struct bk_listing *listing, struct tree_node *node)
{
    struct bytes branch = branch_of(node, listing->subject.len);
    size_t end = end_of_branch(listing, branch, listing->rank);
    if (!bk_listing_finds(listing, bytes_skip(branch, listing->subject.len)))
        return end;
    size_t first = rank_of(listing->tree, branch);
    struct bk_content content = bk_core_retained_content(tree_at(listing->tree, first));
    if (content.topic.len == branch.len && bk_listing_awaits(listing, &content))
        return listing->rank;
    if (bk_listing_offer(listing))
        add_branch(listing, branch, first, end);
    return end;
}

void bk_command_topics_list(struct bk_broker *broker, struct json_object *args,
                            struct ipc_call *call)
{
    static const struct bk_list_kind kind = { begin_topics, topic_key, NULL, visit_branch,
                                              bk_core_prefetch_retained };
    bk_listing_start(broker, &kind, args, call);
}

/* retained.delete */

static void add_match(struct deletion *deletion, const struct tree_node *node)
{
    struct bk_content content = bk_core_retained_content(node);
    struct match *match = mem_alloc(sizeof *match + content.topic.len);
    *match = (struct match){ .topic_len = content.topic.len };
    bytes_put(match->topic, content.topic);
    heap_set(&deletion->matches, &match->by_id, (int64_t)content.id);
}

/* False once every match has been found. */
static bool find_matches(struct deletion *deletion)
{
    struct bk_core *core = deletion->job.broker->core;
    size_t budget = DELETIONS_PER_STEP;
    const struct tree_node *found;
    while ((found = bk_core_next_retained(core, deletion->filter, &deletion->cursor, &budget))) {
        struct bk_content content = bk_core_retained_content(found);
        uint64_t id = bk_content_number(&content); /* a dry run's upTo may go to another node */
        if (id > deletion->up_to)
            continue;
        deletion->newest = id > deletion->newest ? id : deletion->newest;
        if (deletion->job.writes)
            add_match(deletion, found);
        else
            deletion->count++;
    }
    return budget == 0;
}

static struct match *take_oldest(struct deletion *deletion)
{
    return CONTAINER_OF(heap_take(&deletion->matches, INT64_MAX), struct match, by_id);
}

/* A value that has been published since the message was found stays. */
static void delete_oldest(struct deletion *deletion)
{
    uint64_t id = (uint64_t)heap_first_key(&deletion->matches);
    struct match *match = take_oldest(deletion);
    deletion->count += bk_core_delete_retained(deletion->job.broker->core,
                                               bytes_of(match->topic, match->topic_len), id);
    free(match);
}

/* The matches are deleted by id, the order of the store's rows. In the order of their topics,
 * every batch would rewrite pages all over the file. */
static bool step_deletion(struct bk_job *job)
{
    struct deletion *deletion = CONTAINER_OF(job, struct deletion, job);
    if (!deletion->all_found) {
        deletion->all_found = !find_matches(deletion);
        return true;
    }
    for (int i = 0; i < DELETIONS_PER_STEP && deletion->matches.count; i++)
        delete_oldest(deletion);
    return deletion->matches.count > 0;
}

static struct json_object *finish_deletion(struct bk_job *job)
{
    struct deletion *deletion = CONTAINER_OF(job, struct deletion, job);
    struct json_object *result = json_object_new_object();
    jsonx_set_int(result, "count", deletion->count);
    if (!job->writes)
        jsonx_set_int(result, "upTo", (int64_t)deletion->newest);
    while (deletion->matches.count)
        free(take_oldest(deletion));
    heap_deinit(&deletion->matches);
    buf_deinit(&deletion->cursor);
    free(deletion);
    return result;
}

static bool read_deletion(struct json_object *args, struct bytes *filter, bool *dry_run,
                          struct fault *fault)
{
    if (!jsonx_require(args, "filter", fault) || !bk_read_filter(args, "filter", filter, fault))
        return false;
    if (bytes_starts_with(*filter, BYTES("$SYS/")))
        return fault_set(fault, FAULT_INVALID_INPUT, "filter: $SYS is the broker's own");
    return jsonx_read_bool(args, "dryRun", dry_run, fault);
}

void bk_command_retained_delete(struct bk_broker *broker, struct json_object *args,
                                struct ipc_call *call)
{
    struct fault fault;
    struct bytes filter = { 0 };
    bool dry_run = false;
    uint64_t up_to = UINT64_MAX;
    if (!read_deletion(args, &filter, &dry_run, &fault) ||
        !jsonx_read_uint(args, "upTo", 0, INT64_MAX, &up_to, &fault) ||
        (!dry_run && !bk_check_store(broker, &fault))) {
        ipc_call_fail(call, &fault);
        return;
    }
    struct deletion *deletion = mem_alloc(sizeof *deletion);
    *deletion = (struct deletion){
        .job = { .step = step_deletion, .finish = finish_deletion, .writes = !dry_run },
        .filter = filter,
        .up_to = up_to,
    };
    bk_job_start(broker, &deletion->job, call);
}
