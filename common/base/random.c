#include "common/base/random.h"

#include <stdlib.h>
#include <uv.h>

void random_fill(void *out, size_t size)
{
    if (uv_random(NULL, NULL, out, size, 0, NULL) != 0)
        abort();
}

uint64_t random_u64(void)
{
    uint64_t number = 0;
    random_fill(&number, sizeof number);
    return number;
}
