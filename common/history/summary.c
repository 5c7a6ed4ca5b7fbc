#include "common/history/summary.h"

#include <math.h>

enum { WORD_BYTES = 8, FIGURES_BYTES = 4 * WORD_BYTES };

struct field_figures {
    struct history_figures figures;
    size_t name_start;
    size_t name_len;
};

void history_summary_deinit(struct history_summary *summary)
{
    buf_deinit(&summary->fields);
    buf_deinit(&summary->names);
    *summary = (struct history_summary){ 0 };
}

static struct bytes name_of(const struct history_summary *summary, const struct field_figures *f)
{
    return f->name_len ? bytes_of(summary->names.ptr + f->name_start, f->name_len) : BYTES("");
}

size_t history_summary_find(struct history_summary *summary, struct bytes field)
{
    const struct field_figures *known = BUF_ITEMS(&summary->fields, struct field_figures);
    size_t count = BUF_COUNT(&summary->fields, struct field_figures);
    for (size_t tried = 0, i = summary->next; tried < count; tried++, i++) {
        i = i < count ? i : 0;
        if (bytes_equal(name_of(summary, &known[i]), field)) {
            summary->next = i + 1;
            return i;
        }
    }
    return SIZE_MAX;
}

void history_summary_add(void *summary, struct bytes field, const struct history_figures *figures)
{
    struct history_summary *s = summary;
    size_t place = history_summary_find(s, field);
    if (place != SIZE_MAX) {
        history_figures_merge(&BUF_ITEMS(&s->fields, struct field_figures)[place].figures, figures);
        return;
    }
    if (BUF_COUNT(&s->fields, struct field_figures) == HISTORY_MAX_FIELDS) {
        s->partial = true;
        return;
    }
    *BUF_PUSH(&s->fields, struct field_figures) =
        (struct field_figures){ *figures, s->names.len, field.len };
    buf_append(&s->names, field);
}

void history_summary_each(const struct history_summary *summary, history_number_fn *visit,
                          void *context)
{
    const struct field_figures *known = BUF_ITEMS(&summary->fields, struct field_figures);
    for (size_t i = 0; i < BUF_COUNT(&summary->fields, struct field_figures); i++)
        visit(context, name_of(summary, &known[i]), &known[i].figures);
}

/* Figures are stored as four words, each with its lowest byte first. */
union words {
    struct history_figures figures;
    uint64_t words[FIGURES_BYTES / WORD_BYTES];
};
_Static_assert(sizeof(union words) == FIGURES_BYTES, "the figures are four words");

static void encode_field(void *out, struct bytes field, const struct history_figures *figures)
{
    const union words value = { *figures };
    *BUF_PUSH(out, uint8_t) = (uint8_t)field.len;
    buf_append(out, field);
    uint8_t *at = buf_extend(out, FIGURES_BYTES);
    for (size_t i = 0; i < FIGURES_BYTES; i++)
        at[i] = (uint8_t)(value.words[i / WORD_BYTES] >> (i % WORD_BYTES * 8));
}

void history_summary_encode(const struct history_summary *summary, struct buf *out)
{
    *BUF_PUSH(out, uint8_t) = summary->partial;
    history_summary_each(summary, encode_field, out);
}

bool history_summary_decode(struct bytes encoded, history_number_fn *visit, void *context)
{
    if (!encoded.len)
        return false;
    for (struct bytes rest = bytes_skip(encoded, 1); rest.len;) {
        struct bytes field = bytes_of(rest.ptr + 1, rest.ptr[0]);
        union words value = { 0 };
        if (rest.len < 1 + field.len + FIGURES_BYTES)
            return false;
        for (size_t i = 0; i < FIGURES_BYTES; i++)
            value.words[i / WORD_BYTES] |= (uint64_t)field.ptr[field.len + i]
                                           << (i % WORD_BYTES * 8);
        const struct history_figures *figures = &value.figures;
        if (!figures->count || figures->count > UINT32_MAX || !isfinite(figures->min) ||
            !isfinite(figures->mean) || !isfinite(figures->max))
            return false;
        visit(context, field, figures);
        rest = bytes_skip(rest, 1 + field.len + FIGURES_BYTES);
    }
    return encoded.ptr[0] == 0;
}
