#include "brokerd/core/loops/tracer.h"

enum {
    AWAITED_LAPS = 4,
    AWAITED_MS = 3000, /* more, since another broker on the loop may be holding it */
    SPARED_MS = 15000,
    MOST_BACK_OFFS = 6,
};

static uint64_t hash_of(const struct bk_content *content)
{
    return bytes_hash(content->payload, 0) | 1;
}

/* A tracer may be lost on its way, so another follows, ever more rarely. */
void bk_tracer_send(struct bk_tracers *tracers, uint64_t key, const struct bk_content *content,
                    bool of_sink, struct bk_proof proof, int64_t now_ms)
{
    struct bk_tracer *tracer = &tracers->slots[key % BK_TRACER_SLOTS];
    uint8_t before = tracer->key == key ? tracer->sent : 0;
    int64_t until_ms = now_ms + AWAITED_MS + AWAITED_LAPS * proof.lap_ms;
    *tracer = (struct bk_tracer){
        .key = key,
        .payload = of_sink ? hash_of(content) : 0,
        .awaited_until_ms = until_ms,
        .spared_until_ms = until_ms + ((int64_t)SPARED_MS << 2 * before),
        .proof = proof,
        .qos = content->qos,
        .sent = before + (before < MOST_BACK_OFFS),
    };
    if (tracers->awaited_until_ms < until_ms)
        tracers->awaited_until_ms = until_ms;
}

/* A sink chooses its own QoS too, so its tracer is looked for on the way to it. */
static void note_return_to_sink(struct bk_tracers *tracers, const struct bk_content *content,
                                int64_t now_ms)
{
    for (struct bk_tracer *t = tracers->slots; t < tracers->slots + BK_TRACER_SLOTS; t++) {
        if (t->payload && now_ms < t->awaited_until_ms && content->qos < t->qos)
            t->returned |= t->payload == hash_of(content);
    }
}

struct bk_proof bk_tracer_pass(struct bk_tracers *tracers, uint64_t key,
                               const struct bk_content *content, bool of_sink, int64_t now_ms)
{
    struct bk_tracer *tracer = &tracers->slots[key % BK_TRACER_SLOTS];
    if (now_ms >= tracers->awaited_until_ms)
        return (struct bk_proof){ 0 };
    if (!of_sink)
        note_return_to_sink(tracers, content, now_ms);
    if (tracer->key != key || now_ms >= tracer->awaited_until_ms ||
        !(tracer->returned || content->qos < tracer->qos))
        return (struct bk_proof){ 0 };
    struct bk_proof proof = tracer->proof;
    proof.is_firm = true;
    *tracer = (struct bk_tracer){ 0 };
    return proof;
}

bool bk_tracer_spares(const struct bk_tracers *tracers, uint64_t key, int64_t now_ms)
{
    const struct bk_tracer *tracer = &tracers->slots[key % BK_TRACER_SLOTS];
    return tracer->key == key && now_ms < tracer->spared_until_ms;
}
