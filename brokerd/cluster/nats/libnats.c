#include "brokerd/cluster/nats/libnats.h"

extern const char libnats_file[];
static const char *const names[] = { BK_LIBNATS_FUNCTIONS(LIBRARY_NAME) NULL };

struct bk_libnats bk_nats = { .library = { libnats_file, names, &bk_nats, false } };

struct bytes bk_nats_data(const natsMsg *message)
{
    return bytes_of(bk_nats.natsMsg_GetData(message),
                    (size_t)bk_nats.natsMsg_GetDataLength(message));
}

bool bk_nats_failed(natsStatus status, const char *what, struct fault *fault)
{
    natsStatus last = NATS_OK;
    const char *text = bk_nats.nats_GetLastError(&last);
    /* It begins with the place in libnats, as "(jsm.c:120): ". */
    const char *words = text && last == status ? strstr(text, "): ") : NULL;
    words = words ? words + strlen("): ") : bk_nats.natsStatus_GetText(status);
    if (status == NATS_TIMEOUT || status == NATS_NO_RESPONDERS)
        words = "JetStream does not answer; most of the NATS servers must be up, and have a leader";
    return fault_set(fault, FAULT_UNAVAILABLE, "%s: %s", what, words);
}
