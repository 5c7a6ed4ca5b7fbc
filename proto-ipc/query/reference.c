#include "proto-ipc/query/reference.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "common/base/buf.h"
#include "common/base/mem.h"
#include "proto-ipc/query/names.h"

enum { MAX_COPIED_BYTES = 64 << 10, MAX_INDEX = 1000000 };

struct term query_copy_term(struct translation *t, struct term term)
{
    t->copied_bytes += strlen(term.sql);
    if (t->copied_bytes > MAX_COPIED_BYTES)
        query_fail(&t->in, t->in.token, "the rule is too complex");
    return term_new(term.type, t->in.failed ? "NULL" : term.sql);
}

char *query_read_name(struct translation *t)
{
    enum query_token_type type = t->in.token.type;
    if (type != TOKEN_WORD && type != TOKEN_STRING && type != TOKEN_QUOTED)
        query_expected(&t->in, "a name");
    struct query_token token = query_take(&t->in);
    char *name = query_token_text(token);
    for (const char *at = name; *at; at++) {
        if (iscntrl((unsigned char)*at) || strchr("\"\\", *at))
            query_fail(&t->in, token, "a name cannot hold \", \\ or a control character");
    }
    if (!*name)
        query_fail(&t->in, token, "a name cannot be empty");
    t->reference.last_part = token;
    return name;
}

static void read_index(struct translation *t, struct buf *path)
{
    bool from_end = query_accept(&t->in, "-");
    struct query_token token = query_take(&t->in);
    char *end = NULL;
    unsigned long index = strtoul((const char *)token.text.ptr, &end, 10);
    if (index < 1 || index > MAX_INDEX || end != (const char *)token.text.ptr + token.text.len)
        query_fail(&t->in, token, "an array's first item is [1], and its last is [-1]");
    buf_printf(path, from_end ? "[#-%lu]" : "[%lu]", from_end ? index : index - 1);
    query_expect(&t->in, "]");
    t->reference.last_part.type = TOKEN_END;
}

static struct term read_payload(struct translation *t)
{
    struct buf path = { 0 };
    buf_printf(&path, "$");
    for (;;) {
        if (query_accept(&t->in, ".")) {
            char *name = query_read_name(t);
            buf_printf(&path, ".\"%s\"", name);
            free(name);
        } else if (query_accept(&t->in, "[")) {
            read_index(t, &path);
        } else {
            break;
        }
    }
    t->query->reads_json = true;
    struct term term = term_wrap(TERM_ANY, "member(json_type(?1, @1), json_extract(?1, @1))",
                                 term_of_text((const char *)path.ptr));
    if (path.len == 1) {
        struct term raw = { mem_printf("field(%d)", QUERY_FIELD_PAYLOAD), TERM_ANY };
        term = term_join(TERM_ANY, "iif(?1 IS NULL, @2, @1)", term, raw);
    }
    buf_deinit(&path);
    return term;
}

static struct term read_user_property(struct translation *t)
{
    query_expect(&t->in, ".");
    char *name = query_read_name(t);
    struct term term = term_wrap(TERM_TEXT, "user_property(@1)", term_of_text(name));
    free(name);
    return term;
}

/* EMQX's spelling. */
static struct term read_publish_property(struct translation *t)
{
    query_expect(&t->in, ".");
    struct query_token token = t->in.token;
    char *name = query_read_name(t);
    if (strcmp(name, "User-Property") != 0)
        query_fail(&t->in, token, "pub_props has only 'User-Property'");
    free(name);
    return read_user_property(t);
}

static struct term read_attribute(struct translation *t)
{
    struct text_list *known = &t->query->attributes;
    query_expect(&t->in, ".");
    struct query_token token = t->in.token;
    char *name = query_read_name(t);
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    struct term term = term_wrap(TERM_TEXT, "attribute(@1)", term_of_text(name));

    size_t i = 0;
    while (i < known->count && strcmp(known->items[i], name) != 0)
        i++;
    if (i == QUERY_MAX_ATTRIBUTES)
        query_fail(&t->in, token, "a rule reads at most %d attributes", QUERY_MAX_ATTRIBUTES);
    if (i == known->count)
        text_list_add(known, name);
    else
        free(name);
    return term;
}

static struct term read_field(struct translation *t, struct query_token word)
{
    const struct query_field_name *field = query_find_field(word);
    if (!field) {
        query_fail(&t->in, word, "%.*s is not a field; a member of the payload reads payload.%.*s",
                   BYTES_ARG(word.text), BYTES_ARG(word.text));
        return term_new(TERM_ANY, "NULL");
    }
    if (query_accept(&t->in, "(")) /* as AWS IoT writes them */
        query_expect(&t->in, ")");
    t->beyond_topic |= field->field != QUERY_FIELD_TOPIC;
    t->reference.last_part.text = bytes_str(field->name);
    t->reference.is_id = field->field == QUERY_FIELD_ID;
    return (struct term){ mem_printf("field(%d)", field->field), field->type };
}

static const struct term *find_column(const struct translation *t, struct query_token word)
{
    for (size_t i = 0; t->in_where && i < t->query->column_count; i++) {
        if (query_token_is(word, t->query->columns[i].name))
            return &t->columns[i];
    }
    return NULL;
}

static struct term read_any(struct translation *t, struct query_token word)
{
    static const struct {
        const char *name;
        struct term (*read)(struct translation *t);
    } roots[] = {
        { "payload", read_payload },
        { "user_properties", read_user_property },
        { "pub_props", read_publish_property },
        { "client_attrs", read_attribute },
    };
    struct query_token next = t->in.token;
    const struct term *column = find_column(t, word);
    if (column && !query_token_is(next, ".") && !query_token_is(next, "[") &&
        !query_token_is(next, "("))
        return term_wrap(column->type, "(@1)", query_copy_term(t, *column));
    for (size_t i = 0; i < ARRAY_LEN(roots); i++) {
        if (query_token_is(word, roots[i].name)) {
            t->beyond_topic = true;
            t->reference.last_part.text = bytes_str(roots[i].name);
            return roots[i].read(t);
        }
    }
    return read_field(t, word);
}

struct term query_read_reference(struct translation *t, struct query_token word)
{
    t->reference.first = t->in.taken - 1;
    t->reference.last_part = word;
    t->reference.is_id = false;
    struct term term = read_any(t, word);
    t->reference.end = t->in.taken;
    return term;
}
