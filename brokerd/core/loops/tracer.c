#include "brokerd/core/loops/tracer.h"

enum {
    AWAITED_LAPS = 4,
    AWAITED_MS = 3000, /* more, since another broker on the loop may be holding it */
    SPARED_MS = 15000,
    MOST_BACK_OFFS = 6,
};

static int64_t patience_ms(const struct bk_proof *proof)
{
    return AWAITED_MS + AWAITED_LAPS * proof->lap_ms;
}

/* A tracer may be lost on its way, so another follows, ever more rarely. */
void bk_tracer_send(struct bk_tracers *tracers, struct bk_sign suspect, uint64_t topic_key,
                    struct bk_proof proof, int64_t now_ms)
{
    struct bk_tracer *tracer = &tracers->slots[suspect.key % BK_TRACER_SLOTS];
    bool is_known =
        tracer->suspect.key == suspect.key || (topic_key && tracer->topic_key == topic_key);
    uint32_t before = is_known ? tracer->sent : 0;
    int64_t until_ms = now_ms + patience_ms(&proof);
    *tracer = (struct bk_tracer){
        .suspect = suspect,
        .topic_key = topic_key,
        .awaited_until_ms = until_ms,
        .spared_until_ms = until_ms + ((int64_t)SPARED_MS
                                       << 2 * (before < MOST_BACK_OFFS ? before : MOST_BACK_OFFS)),
        .proof = proof,
        .sent = before + 1,
    };
}

/* A late one may have waited in a long queue. But it may also be the probe, run again at another
 * QoS, and then nothing follows at the first. */
struct bk_proof bk_tracer_pass(struct bk_tracers *tracers, struct bk_sign message, int64_t now_ms)
{
    struct bk_tracer *tracer = &tracers->slots[message.key % BK_TRACER_SLOTS];
    if (tracer->suspect.key != message.key)
        return (struct bk_proof){ 0 };
    bool is_lower = message.qos < tracer->suspect.qos;
    if (is_lower)
        tracer->returned_until_ms = now_ms + patience_ms(&tracer->proof);
    if (now_ms >= (is_lower ? tracer->awaited_until_ms : tracer->returned_until_ms))
        return (struct bk_proof){ 0 };
    struct bk_proof proof = tracer->proof;
    proof.is_firm = true;
    *tracer = (struct bk_tracer){ 0 };
    return proof;
}

bool bk_tracer_spares(const struct bk_tracers *tracers, struct bk_sign message, int64_t now_ms)
{
    const struct bk_tracer *tracer = &tracers->slots[message.key % BK_TRACER_SLOTS];
    return tracer->suspect.key == message.key && tracer->suspect.qos == message.qos &&
           now_ms < tracer->spared_until_ms;
}
