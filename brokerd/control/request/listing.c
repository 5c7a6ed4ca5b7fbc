#include "brokerd/control/request/listing.h"

#include <openssl/crypto.h>
#include <stdlib.h>

#include "brokerd/app/broker.h"
#include "brokerd/control/request/message_json.h"
#include "brokerd/core/messages.h"

enum {
    DEFAULT_LIMIT = 100,
    MAX_LIMIT = 1000,
    MAX_PAGE_BYTES = 1 << 20,
    STEP_EFFORT = 4096,
    ITEM_EFFORT = 128,
    BYTES_PER_EFFORT = 32,
    MAX_TREE_DEPTH = 160, /* no child holds more than 3/4 of its parent's nodes */
    /* A key may be far longer than a URL. Past this, a cursor counts nodes from the key's start. */
    MAX_CURSOR_KEY = 256,
};

/* Travels in hex, without the unused end of key. */
struct cursor {
    uint64_t part;
    uint32_t total;
    uint32_t skip;
    uint8_t key[MAX_CURSOR_KEY];
};

static size_t rank_of(const struct bk_listing *listing, struct bytes key)
{
    return listing->kind->rank ? listing->kind->rank(listing->tree, key)
                               : tree_rank(listing->tree, &key);
}

struct subtree {
    struct tree_node *root;
    size_t first_rank;
};

static struct subtree approach(struct tree_node *root, size_t first_rank)
{
    __builtin_prefetch(root->child[0]);
    __builtin_prefetch(root->child[1]);
    return (struct subtree){ root, first_rank };
}

/* Fills the run, which is not empty, level by level: the nodes of one level load side by side,
 * where a walk in order would wait for each in turn. */
static void fetch(struct bk_listing *listing)
{
    size_t start = listing->run_start;
    size_t end = start + listing->run_len;
    struct subtree queue[BK_LISTING_RUN + 2 * MAX_TREE_DEPTH]; /* with the paths to its two ends */
    size_t count = 0;
    queue[count++] = approach(listing->tree->root, 0);
    for (size_t i = 0; i < count; i++) {
        struct tree_node *node = queue[i].root;
        size_t rank = queue[i].first_rank + (node->child[0] ? node->child[0]->size : 0);
        if (node->child[0] && start < rank)
            queue[count++] = approach(node->child[0], queue[i].first_rank);
        if (node->child[1] && rank + 1 < end)
            queue[count++] = approach(node->child[1], rank + 1);
        if (rank < start || rank >= end)
            continue;
        listing->run[rank - start] = node;
        if (listing->kind->prefetch)
            listing->kind->prefetch(node);
    }
}

/* A search mostly waits for memory, and a run lets many loads overlap. Runs grow while the ranks
 * follow each other, so a walk that jumps fetches little that it does not need. */
struct tree_node *bk_listing_at(struct bk_listing *listing, size_t rank)
{
    if (rank - listing->run_start >= listing->run_len) {
        size_t count = tree_count(listing->tree);
        if (rank >= count)
            return NULL;
        size_t len = rank == listing->run_start + listing->run_len ? 4 * listing->run_len + 1 : 1;
        len = len < BK_LISTING_RUN ? len : BK_LISTING_RUN;
        listing->run_start = rank;
        listing->run_len = len < count - rank ? len : count - rank;
        fetch(listing);
    }
    return listing->run[rank - listing->run_start];
}

/* Valid until the next call. Empty past the last node. */
static struct bytes key_at(struct bk_listing *listing, size_t rank)
{
    const struct tree_node *node = tree_at(listing->tree, rank);
    listing->key.len = 0;
    if (node)
        listing->kind->key(node, &listing->key);
    return buf_bytes(&listing->key);
}

static struct bytes shortened(struct bytes key)
{
    return bytes_of(key.ptr, key.len < MAX_CURSOR_KEY ? key.len : MAX_CURSOR_KEY);
}

static void mark_next(struct bk_listing *listing)
{
    struct bytes key = shortened(key_at(listing, listing->rank));
    struct cursor cursor = { .part = listing->part,
                             .skip = (uint32_t)(listing->rank - rank_of(listing, key)) };
    bytes_put(cursor.key, key);
    buf_append(&listing->next, bytes_of(&cursor, offsetof(struct cursor, key) + key.len));
}

static struct json_object *next_to_json(struct bk_listing *listing)
{
    char text[2 * sizeof(struct cursor) + 1];
    if (!listing->next.len)
        return NULL;
    uint32_t total = (uint32_t)listing->total;
    bytes_put(listing->next.ptr + offsetof(struct cursor, total), bytes_of(&total, sizeof total));
    OPENSSL_buf2hexstr_ex(text, sizeof text, NULL, listing->next.ptr, listing->next.len, '\0');
    return json_object_new_string(text);
}

static bool resume(struct bk_listing *listing, const char *text, struct fault *fault)
{
    struct cursor cursor;
    size_t len = 0;
    if (!OPENSSL_hexstr2buf_ex((uint8_t *)&cursor, sizeof cursor, &len, text, '\0') ||
        len < offsetof(struct cursor, key))
        return fault_set(fault, FAULT_INVALID_INPUT, "cursor: is not the next of an earlier page");

    struct bytes key = bytes_of(cursor.key, len - offsetof(struct cursor, key));
    size_t rank = rank_of(listing, key) + cursor.skip;
    if (rank >= listing->rank) {
        listing->rank = rank;
        listing->part = bytes_equal(shortened(key_at(listing, rank)), key) ? cursor.part : 0;
    }
    if (!listing->total_known)
        listing->total = cursor.total;
    listing->total_known = true;
    return true;
}

/* Returns a C string in out. */
static char *fold(struct buf *out, struct bytes text)
{
    char *folded = (char *)buf_reserve(out, text.len + 1);
    for (size_t i = 0; i < text.len; i++)
        folded[i] =
            (char)(text.ptr[i] >= 'A' && text.ptr[i] <= 'Z' ? text.ptr[i] + 32 : text.ptr[i]);
    folded[text.len] = '\0';
    return folded;
}

bool bk_listing_finds(struct bk_listing *listing, struct bytes text)
{
    if (!listing->query)
        return true;
    listing->effort += text.len / BYTES_PER_EFFORT;
    return strstr(fold(&listing->folded, text), listing->query);
}

static bool has_room(const struct bk_listing *listing)
{
    return !listing->next.len && listing->items.count < listing->limit &&
           listing->items.text.len < MAX_PAGE_BYTES;
}

bool bk_listing_awaits(struct bk_listing *listing, const struct bk_content *content)
{
    listing->job.awaits_read = has_room(listing) && !bk_core_load(listing->core, content);
    return listing->job.awaits_read;
}

bool bk_listing_offer(struct bk_listing *listing)
{
    listing->total += !listing->total_known;
    if (listing->next.len)
        return false;
    if (has_room(listing))
        return true;
    mark_next(listing);
    return false;
}

void bk_listing_add(struct bk_listing *listing, struct json_object *item)
{
    size_t before = listing->items.text.len;
    bk_items_add(&listing->items, item);
    listing->effort += ITEM_EFFORT + (listing->items.text.len - before) / BYTES_PER_EFFORT;
}

/* Finds the place again that the last step left, though its node may be gone. */
static void find_place(struct bk_listing *listing)
{
    listing->rank = rank_of(listing, buf_bytes(&listing->key));
    listing->run_len = 0;
    if (!listing->part)
        return;
    struct buf left = listing->key;
    listing->key = (struct buf){ 0 };
    if (!bytes_equal(key_at(listing, listing->rank), buf_bytes(&left)))
        listing->part = 0;
    buf_deinit(&left);
}

static size_t end_rank(const struct bk_listing *listing)
{
    return listing->until.len ? rank_of(listing, buf_bytes(&listing->until))
                              : tree_count(listing->tree);
}

static bool step(struct bk_job *job)
{
    struct bk_listing *listing = CONTAINER_OF(job, struct bk_listing, job);
    size_t end = end_rank(listing);
    find_place(listing);
    for (listing->effort = 0;
         listing->effort < STEP_EFFORT && listing->rank < end && !job->awaits_read;
         listing->effort++) {
        size_t rank = listing->kind->visit(listing, bk_listing_at(listing, listing->rank));
        if (bk_listing_complete(listing))
            return false;
        if (rank != listing->rank)
            listing->part = 0;
        listing->rank = rank;
    }
    key_at(listing, listing->rank);
    return listing->rank < end;
}

static struct json_object *finish(struct bk_job *job)
{
    struct bk_listing *listing = CONTAINER_OF(job, struct bk_listing, job);
    struct json_object *page = json_object_new_object();
    jsonx_set(page, "items", bk_items_take(&listing->items));
    jsonx_set_int(page, "total", (int64_t)listing->total);
    jsonx_set(page, "next", next_to_json(listing));

    buf_deinit(&listing->from);
    buf_deinit(&listing->until);
    buf_deinit(&listing->scratch);
    buf_deinit(&listing->folded);
    buf_deinit(&listing->key);
    buf_deinit(&listing->next);
    free(listing->query);
    free(listing);
    return page;
}

static bool prepare(struct bk_listing *listing, struct json_object *args, struct fault *fault)
{
    const char *query = "";
    const char *cursor = "";
    if (!jsonx_read_uint(args, "limit", 1, MAX_LIMIT, &listing->limit, fault) ||
        !jsonx_read_text(args, "q", &query, fault) ||
        !jsonx_read_text(args, "cursor", &cursor, fault) ||
        !bk_read_max_payload(args, &listing->max_payload, fault) ||
        !listing->kind->begin(listing, args, fault))
        return false;

    if (*query) {
        listing->query = mem_strdup(fold(&listing->folded, bytes_str(query)));
        listing->total_known = false;
    }
    if (!listing->total_known)
        listing->total = 0;
    listing->rank = rank_of(listing, buf_bytes(&listing->from));
    return !*cursor || resume(listing, cursor, fault);
}

void bk_listing_start(struct bk_broker *broker, const struct bk_list_kind *kind,
                      struct json_object *args, struct ipc_call *call)
{
    struct bk_listing *listing = mem_alloc(sizeof *listing);
    *listing = (struct bk_listing){ .job = { .step = step, .finish = finish },
                                    .kind = kind,
                                    .core = broker->core,
                                    .limit = DEFAULT_LIMIT };
    struct fault fault;
    if (!prepare(listing, args, &fault)) {
        json_object_put(finish(&listing->job));
        ipc_call_fail(call, &fault);
    } else if (key_at(listing, listing->rank).len == 0) {
        ipc_call_reply(call, finish(&listing->job));
    } else {
        bk_job_start(broker, &listing->job, call);
    }
}
