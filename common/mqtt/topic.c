#include "common/mqtt/topic.h"

#include "common/base/words.h"

static uint64_t is_wildcard(uint64_t word)
{
    return words_equal(word, '+') | words_equal(word, '#');
}

bool topic_has_wildcard(struct bytes filter)
{
    return words_any(filter, is_wildcard);
}

bool topic_name_valid(struct bytes name)
{
    return name.len > 0 && name.len <= TOPIC_MAX_LEN && !topic_has_wildcard(name);
}

bool topic_filter_valid(struct bytes filter)
{
    if (filter.len == 0 || filter.len > TOPIC_MAX_LEN)
        return false;
    for (struct bytes level; topic_next_level(&filter, &level);) {
        bool is_last = !filter.ptr;
        bool allowed =
            bytes_equal(level, BYTES("+")) || (is_last && bytes_equal(level, BYTES("#")));
        if (!allowed && topic_has_wildcard(level))
            return false;
    }
    return true;
}

size_t topic_level_count(struct bytes topic)
{
    size_t count = 1;
    for (size_t i = 0; i < topic.len; i++)
        count += topic.ptr[i] == '/';
    return count;
}

bool topic_matches(struct bytes filter, struct bytes name)
{
    /* [MQTT-4.7.2-1] */
    if (name.ptr[0] == '$' && filter.ptr[0] != '$')
        return false;
    for (struct bytes wanted, level; topic_next_level(&filter, &wanted);) {
        if (bytes_equal(wanted, BYTES("#")))
            return true;
        if (!topic_next_level(&name, &level))
            return false;
        if (!bytes_equal(wanted, BYTES("+")) && !bytes_equal(wanted, level))
            return false;
    }
    return !name.ptr;
}

bool topic_split_share(struct bytes text, struct bytes *group, struct bytes *filter)
{
    const struct bytes prefix = BYTES("$share/");
    *group = bytes_of(NULL, 0);
    *filter = text;
    if (!bytes_starts_with(text, prefix))
        return true;
    *filter = bytes_skip(text, prefix.len);
    topic_next_level(filter, group);
    return group->len > 0 && filter->len > 0 && !topic_has_wildcard(*group);
}
