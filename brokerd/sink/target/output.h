/* A row in the form that its sink's target takes. Any thread. */
#pragma once

#include "proto-ipc/model/sink.h"
#include "proto-ipc/query/message.h"

struct bk_output {
    /* For a request, its URL and its header lines, each with a NUL. For a publish, its topic, a
     * NUL and its properties. Rows share a request only if this is the same. */
    struct buf address;
    struct buf body;  /* for a table, what bk_output_next_value() reads */
    uint64_t lineage; /* of the message that a publish is made from, or 0; see sink/lineage.h */
};

/* The buffers of out start empty, and need bk_output_deinit() in any case. */
bool bk_output_make(const struct sink_config *config, const struct query_message *message,
                    const struct query_row *row, struct bk_output *out, struct fault *fault);
void bk_output_deinit(struct bk_output *out);

/* Whether these are the properties of a message that a sink has published. */
bool bk_output_is_marked(struct bytes properties);
/* Whether publishing for this message could go on for ever: it stems from this sink, or has been
 * through too many. Each sink that publishes adds its name to the message's properties. */
bool bk_output_would_loop(const struct sink_config *config, const struct query_message *message);

/* How many rows may go to the target at once. */
size_t bk_output_batch_size(const struct sink_config *config);
/* Appends the body of the request that carries these rows. */
void bk_output_join(const struct sink_http *http, const struct bk_output *const *rows, size_t count,
                    struct buf *out);
/* Takes the next column off a body. Its text is as the database reads it, and ends with a NUL. */
struct query_value bk_output_next_value(struct bytes *rest);
