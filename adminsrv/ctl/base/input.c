#include "adminsrv/ctl/base/input.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

#include "common/base/mem.h"
#include "common/platform/file.h"

enum { MAX_INPUT_SIZE = 512 << 20, MAX_PROMPTED_SIZE = 1024, MAX_SECRET_SIZE = 65536 };

bool ctl_read_file(struct ctl_call *call, const char *path, struct buf *out)
{
    if (strcmp(path, "-") == 0)
        return file_read_descriptor(0, "standard input", MAX_INPUT_SIZE, out, &call->fault);
    return file_read(path, MAX_INPUT_SIZE, out, &call->fault);
}

struct json_object *ctl_read_json(struct ctl_call *call, const char *path)
{
    struct buf text = { 0 };
    struct json_object *value = NULL;
    if (ctl_read_file(call, path, &text)) {
        value = jsonx_parse(buf_bytes(&text), &call->fault);
        if (!value)
            fault_prepend(&call->fault, "%s: ", path);
    }
    buf_deinit(&text);
    return value;
}

bool ctl_set_input(struct ctl_call *call, struct json_object *object, const char *key,
                   struct bytes text)
{
    if (bytes_starts_with(text, BYTES("\xEF\xBB\xBF")))
        text = bytes_skip(text, 3);
    jsonx_set_bytes(object, key, text);
    return bytes_is_text(text) || ctl_fail(call, "%s: is not UTF-8 text", key);
}

bool ctl_read_secret(struct ctl_call *call, struct json_object *object, const char *key,
                     bool confirm)
{
    char *line = mem_zalloc(MAX_SECRET_SIZE);
    char *prompt = mem_printf("%s: ", key);
    bool ok;
    if (uv_guess_handle(0) == UV_TTY) {
        ok = EVP_read_pw_string(line, MAX_PROMPTED_SIZE, prompt, confirm) == 0 ||
             ctl_fail(call, "%s: not entered, or not the same twice", key);
    } else {
        ok = fgets(line, MAX_SECRET_SIZE, stdin) ||
             ctl_fail(call, "%s: standard input is empty", key);
        ok = ok && (strchr(line, '\n') || feof(stdin) || ctl_fail(call, "%s: is too long", key));
    }
    ok = ok && ctl_set_input(call, object, key, bytes_of(line, strcspn(line, "\r\n")));
    free(prompt);
    free(line);
    return ok;
}
