#include "adminsrv/base/allowance.h"

size_t adm_allowance(size_t most, size_t parts)
{
    (void)parts;
    return most;
}
