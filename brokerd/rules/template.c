#include "brokerd/rules/template.h"

#include "common/mqtt/topic.h"

static bool is_safe(struct bytes value, bool leading)
{
    return !bytes_has(value, '/') && !bytes_has(value, '+') && !bytes_has(value, '#') &&
           !(leading && value.ptr[0] == '$');
}

enum bk_expansion bk_template_expand(struct bytes pattern, const struct acl_subject *who,
                                     const struct bytes *groups, struct buf *out)
{
    size_t start = out->len;
    for (size_t i = 0; i < pattern.len; i++) {
        uint8_t sign = pattern.ptr[i];
        uint8_t next = i + 1 < pattern.len ? pattern.ptr[i + 1] : 0;
        struct bytes value = bytes_of(pattern.ptr + i, 1);
        if (sign == '%' && (next == 'u' || next == 'c')) {
            value = !who ? BYTES("") : next == 'u' ? who->username : who->client_id;
            if (!value.len)
                return BK_EXPANSION_NAMELESS;
            if (!is_safe(value, out->len == start))
                return BK_EXPANSION_UNSAFE;
            i++;
        } else if (sign == '$' && groups && next >= '1' && next <= '9') {
            value = groups[next - '0'];
            i++;
        } else if (next == sign && (sign == '%' || (sign == '$' && groups))) {
            i++;
        }
        if (out->len - start + value.len > TOPIC_MAX_LEN)
            return BK_EXPANSION_UNSAFE;
        buf_append(out, value);
    }
    return BK_EXPANSION_DONE;
}

bool bk_template_may_yield(struct bytes pattern, struct bytes topic)
{
    const struct bytes gap = BYTES("\0"); /* which no pattern holds */
    struct bytes groups[BK_TEMPLATE_GROUPS];
    for (size_t i = 0; i < BK_TEMPLATE_GROUPS; i++)
        groups[i] = gap;
    struct buf out = { 0 };
    bk_template_expand(pattern, &(struct acl_subject){ .username = gap, .client_id = gap }, groups,
                       &out);
    struct bytes shape = buf_bytes(&out);
    size_t head = bytes_common_prefix(shape, topic);
    size_t tail = 0;
    while (head + tail < topic.len && head + tail < shape.len &&
           shape.ptr[shape.len - 1 - tail] == topic.ptr[topic.len - 1 - tail])
        tail++;
    bool fits =
        head < shape.len ? !shape.ptr[head] && !shape.ptr[shape.len - 1 - tail] : head == topic.len;
    buf_deinit(&out);
    return fits;
}
