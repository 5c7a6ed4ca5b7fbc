#include "adminsrv/account/setup_code.h"

#include <ctype.h>
#include <stdlib.h>
#include <uv.h>

#include "common/access/password.h"
#include "common/base/mem.h"
#include "common/platform/file.h"
#include "common/text/log.h"

enum { SYMBOL_COUNT = 12, GROUP_LEN = 4, MAX_FILE_SIZE = 64 };

/* 32 symbols, without those that are misread: 0, O, 1 and I. */
static const char alphabet[] = "23456789ABCDEFGHJKLMNPQRSTUVWXYZ";

struct adm_setup_code {
    char *path;
    char symbols[SYMBOL_COUNT + 1];
    char text[ADM_SETUP_CODE_SIZE];

    uv_mutex_t lock; /* for the rest, and the file */
    bool logged;
    bool stored;
    bool retired;
};

/* False unless text holds exactly the symbols of one code. */
static bool read_symbols(const char *text, char symbols[SYMBOL_COUNT + 1])
{
    size_t count = 0;
    for (; *text; text++) {
        int symbol = toupper((unsigned char)*text);
        if (symbol == '-' || isspace(symbol))
            continue;
        if (count == SYMBOL_COUNT || !strchr(alphabet, symbol))
            return false;
        symbols[count++] = (char)symbol;
    }
    symbols[count] = 0;
    return count == SYMBOL_COUNT;
}

static void make_symbols(char symbols[SYMBOL_COUNT + 1])
{
    uint8_t random[SYMBOL_COUNT];
    if (uv_random(NULL, NULL, random, sizeof random, 0, NULL) != 0)
        abort();
    for (size_t i = 0; i < SYMBOL_COUNT; i++)
        symbols[i] = alphabet[random[i] % strlen(alphabet)];
    symbols[SYMBOL_COUNT] = 0;
}

struct adm_setup_code *adm_setup_code_new(const char *data_dir)
{
    struct adm_setup_code *code = mem_zalloc(sizeof *code);
    uv_mutex_init(&code->lock);
    code->path = file_path_join(data_dir, "setup-code");
    struct buf file = { 0 };
    struct fault ignored;
    code->stored = file_read(code->path, MAX_FILE_SIZE, &file, &ignored) &&
                   read_symbols((const char *)file.ptr, code->symbols);
    buf_deinit(&file);
    if (!code->stored)
        make_symbols(code->symbols);

    char *out = code->text;
    for (size_t i = 0; i < SYMBOL_COUNT; i++) {
        if (i && i % GROUP_LEN == 0)
            *out++ = '-';
        *out++ = code->symbols[i];
    }
    return code;
}

void adm_setup_code_free(struct adm_setup_code *code)
{
    uv_mutex_destroy(&code->lock);
    free(code->path);
    free(code);
}

const char *adm_setup_code_text(const struct adm_setup_code *code)
{
    return code->text;
}

bool adm_setup_code_matches(const struct adm_setup_code *code, const char *given)
{
    char symbols[SYMBOL_COUNT + 1];
    return read_symbols(given, symbols) &&
           password_equal(bytes_str(symbols), bytes_str(code->symbols));
}

void adm_setup_code_publish(struct adm_setup_code *code)
{
    uv_mutex_lock(&code->lock);
    if (!code->stored && !code->retired) {
        struct fault fault;
        const struct bytes parts[] = { bytes_str(code->text), BYTES("\n") };
        code->stored = file_replace_parts(code->path, parts, ARRAY_LEN(parts), &fault);
        if (!code->stored && !code->logged)
            log_warn("the setup code is not stored yet, so a restart changes it: %s",
                     fault.message);
    }
    if (!code->logged && !code->retired)
        log_warn("the administrator's password is still the default; to log in from another "
                 "machine, also give the setup code %s",
                 code->text);
    code->logged = true;
    uv_mutex_unlock(&code->lock);
}

void adm_setup_code_retire(struct adm_setup_code *code)
{
    uv_mutex_lock(&code->lock);
    code->retired = true;
    if (code->stored) {
        uv_fs_t request;
        int error = uv_fs_unlink(NULL, &request, code->path, NULL);
        uv_fs_req_cleanup(&request);
        code->stored = error && error != UV_ENOENT;
    }
    uv_mutex_unlock(&code->lock);
}
