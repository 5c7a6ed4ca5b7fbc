#include "tests/bench/src/logins.h"

#include <stdlib.h>

#include "common/base/mem.h"
#include "common/platform/file.h"

enum { FILE_MAX = 1 << 28 };

static bool add(struct logins *logins, struct bytes username, struct bytes password)
{
    /* Doubles whenever the count reaches a power of two. */
    if ((logins->count & (logins->count - 1)) == 0)
        logins->items = mem_realloc(logins->items, (2 * logins->count + 1) * sizeof *logins->items);
    logins->items[logins->count++] = (struct login){ username, password };
    return username.len <= UINT16_MAX && password.len <= UINT16_MAX && bytes_is_text(username);
}

/* Takes what comes before the separator off *rest, or all of it. */
static struct bytes take_until(struct bytes *rest, char separator)
{
    struct bytes taken = bytes_of(rest->ptr, 0);
    while (taken.len < rest->len && rest->ptr[taken.len] != (uint8_t)separator)
        taken.len++;
    *rest = bytes_skip(*rest, taken.len + (taken.len < rest->len));
    return taken;
}

static bool read_lines(struct logins *logins, const char *path, struct fault *fault)
{
    if (!file_read(path, FILE_MAX, &logins->text, fault))
        return false;
    struct bytes rest = buf_bytes(&logins->text);
    if (bytes_starts_with(rest, BYTES("\xef\xbb\xbf")))
        rest = bytes_skip(rest, 3);
    for (size_t number = 1; rest.len; number++) {
        struct bytes line = take_until(&rest, '\n');
        line = take_until(&line, '\r');
        if (!line.len)
            continue;
        bool has_colon = bytes_has(line, ':');
        struct bytes username = take_until(&line, ':');
        if (!has_colon || !add(logins, username, line))
            return fault_set(fault, FAULT_INVALID_INPUT,
                             "%s: line %zu: must be name:password, in UTF-8", path, number);
    }
    return logins->count || fault_set(fault, FAULT_INVALID_INPUT, "%s: holds no logins", path);
}

bool logins_init(struct logins *out, const struct options *options, struct fault *fault)
{
    *out = (struct logins){ 0 };
    if (options->logins)
        return read_lines(out, options->logins, fault);
    if (options->username && !add(out, bytes_str(options->username), bytes_str(options->password)))
        return fault_set(fault, FAULT_INVALID_INPUT, "--username: not a login that MQTT can carry");
    return true;
}

void logins_deinit(struct logins *logins)
{
    buf_deinit(&logins->text);
    free(logins->items);
}
