/* The subscription index and the retained tree, against trying every pair with topic_matches(). */
#include "brokerd/core/test_rig.h"

#include "brokerd/core/route/retained.h"
#include "common/mqtt/topic.h"
#include "common/testing/test_random.h"

enum { COUNT = 150, ROUNDS = 60 };

/* The levels differ around '/', which sorts between ' ' and 'a', and around '$'. */
static struct bytes any_topic(struct buf *text, bool wildcards)
{
    static const char *const levels[] = { "a", "a b", "ab", "", "$x", "%", "\x01", "+", "+", "#" };
    do {
        text->len = 0;
        for (uint32_t i = 0, depth = 1 + test_random_below(4); i < depth; i++)
            buf_printf(text, "%s%s", i ? "/" : "",
                       levels[test_random_below(ARRAY_LEN(levels) - (wildcards ? 0 : 3))]);
    } while (!topic_filter_valid(buf_bytes(text)));
    return buf_bytes(text);
}

/* Keeps some of topic's start, and changes the rest. */
static struct bytes similar_topic(struct buf *topic)
{
    struct buf end = { 0 };
    topic->len = test_random_below((uint32_t)topic->len + 1);
    buf_append(topic, any_topic(&end, false));
    buf_deinit(&end);
    return buf_bytes(topic);
}

struct member {
    struct list_node node;
    struct bk_filter *filter;
    struct buf text;
    size_t hits;
};

static void assert_matches(struct bk_index *index, struct member *members, struct bytes topic)
{
    struct bk_filters found = bk_index_match(index, topic);
    for (size_t i = 0; i < found.count; i++) {
        LIST_EACH (node, &found.items[i]->members)
            CONTAINER_OF(node, struct member, node)->hits++;
    }
    for (struct member *m = members; m < members + COUNT; m++) {
        assert_int_equal(m->hits, m->filter && topic_matches(buf_bytes(&m->text), topic));
        m->hits = 0;
    }
}

static void index_finds_each_matching_filter_once(void **state)
{
    (void)state;
    test_random_seed(1);
    struct bk_index index = { 0 };
    struct member members[COUNT] = { 0 };
    struct buf text = { 0 };
    struct buf topic = { 0 };
    for (size_t i = 0; i < (size_t)COUNT * ROUNDS; i++) {
        struct member *m = &members[test_random_below(COUNT)];
        if (m->filter) {
            bk_index_remove(&index, m->filter, &m->node);
            m->filter = NULL;
        } else {
            m->filter = bk_index_add(&index, any_topic(&m->text, true), &m->node);
            assert_ptr_equal(bk_index_find(&index, buf_bytes(&m->text)), m->filter);
            text.len = 0;
            bk_filter_text(m->filter, &text);
            assert_true(bytes_equal(buf_bytes(&text), buf_bytes(&m->text)));
        }
        /* The first follows a change of the index, and the others a walk that they can resume. */
        for (int j = 0; j < 3; j++)
            assert_matches(&index, members, similar_topic(&topic));
    }
    for (struct member *m = members; m < members + COUNT; m++) {
        if (m->filter)
            bk_index_remove(&index, m->filter, &m->node);
        buf_deinit(&m->text);
    }
    assert_null(index.root);
    assert_int_equal(index.filters.count + index.exact_count, 0);
    bk_index_deinit(&index);
    buf_deinit(&topic);
    buf_deinit(&text);
}

/* With the smallest budgets, so that the cursor is all that carries the walk. */
static struct bk_retained *seek_slowly(struct bk_core *core, struct bytes filter,
                                       struct buf *cursor)
{
    for (;;) {
        size_t budget = 1 + test_random_below(2);
        struct bk_retained *found =
            bk_retained_seek(&core->router.retained, filter, cursor, &budget);
        if (found || budget)
            return found;
    }
}

static void assert_walk(struct bk_core *core, struct bytes filter)
{
    struct buf cursor = { 0 };
    for (size_t i = 0; i < tree_count(&core->router.retained.topics); i++) {
        struct bk_retained *wanted =
            CONTAINER_OF(tree_at(&core->router.retained.topics, i), struct bk_retained, by_topic);
        if (topic_matches(filter, bk_message_topic(wanted->message))) {
            assert_ptr_equal(seek_slowly(core, filter, &cursor), wanted);
            bk_retained_pass(wanted, &cursor);
        }
    }
    assert_null(seek_slowly(core, filter, &cursor));
    buf_deinit(&cursor);
}

static void retained_walk_finds_each_matching_topic_once(void **state)
{
    (void)state;
    test_random_seed(2);
    struct rig rig = { 0 };
    rig_start(&rig);
    struct buf text = { 0 };
    for (size_t i = 0; i < (size_t)COUNT * ROUNDS / 3; i++) {
        struct bk_content content = { .topic = any_topic(&text, false),
                                      .payload = test_random_below(3) ? BYTES("") : BYTES("x"),
                                      .id = ++rig.core->base.last_id,
                                      .expires_ms = BK_NEVER };
        bk_retained_put(&rig.core->router.retained, rig.core->accounts.broker, &content);
        bk_message_release(&rig.core->base, &content);
        assert_walk(rig.core, any_topic(&text, true));
    }
    assert_true(tree_count(&rig.core->router.retained.topics) > COUNT);
    buf_deinit(&text);
    rig_end(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(index_finds_each_matching_filter_once),
        cmocka_unit_test(retained_walk_finds_each_matching_topic_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
