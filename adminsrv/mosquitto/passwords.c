/* The password file: NAME:HASH on each line. The hashes are kept as they are. */
#include "adminsrv/mosquitto/passwords.h"

#include <stdlib.h>

#include "adminsrv/mosquitto/text.h"

enum { USUAL_NAME_BYTES = 64 };

const char *adm_mosq_hash_problem(struct bytes hash)
{
    if (!hash.len)
        return "there is no hash after the colon";
    if (bytes_starts_with(hash, BYTES("$argon2")))
        return "argon2 hashes are not supported; this user needs a new password";
    if (!bytes_starts_with(hash, BYTES("$6$")) && !bytes_starts_with(hash, BYTES("$7$")))
        return "this is not a $6$ or $7$ hash; if the file holds plain passwords, run "
               "mosquitto_passwd -U on it";
    char *text = bytes_dup(hash);
    bool valid = password_hash_valid(text);
    free(text);
    return valid ? NULL : "the hash is damaged, or was not made by mosquitto_passwd";
}

static void read_account(struct mosq_import *import, struct mosq_line *line)
{
    if (!bytes_has(line->text, ':')) {
        line->shown = BYTES("");
        adm_mosq_note(import, MOSQ_SKIPPED, line,
                      "there is no colon; Mosquitto passes over such a line too");
        return;
    }
    struct mosq_account account = { .file = line->file, .line = line->number };
    account.name = adm_mosq_trim(adm_mosq_until(&line->text, ':'));
    account.hash = adm_mosq_trim(adm_mosq_until(&line->text, ':'));
    line->shown = account.name;

    const char *problem = adm_mosq_hash_problem(account.hash);
    if (account.name.len < 1 || account.name.len > UINT16_MAX)
        problem = "the name must be 1 to 65535 bytes long";
    if (problem) {
        adm_mosq_note(import, MOSQ_ERROR, line, "%s", problem);
        return;
    }
    if (bytes_has(account.name, '/') || bytes_has(account.name, '+') ||
        bytes_has(account.name, '#'))
        adm_mosq_note(
            import, MOSQ_WARNING, line,
            "the name holds '/', '+' or '#', so no pattern with %%u allows this user anything");
    if (account.name.ptr[0] == '$')
        adm_mosq_note(import, MOSQ_WARNING, line,
                      "the name starts with '$', so no pattern that starts with %%u allows this "
                      "user anything");
    if (account.name.len > USUAL_NAME_BYTES)
        adm_mosq_note(import, MOSQ_WARNING, line,
                      "the name is longer than %d bytes; it works, though a user made here has at "
                      "most 64 characters",
                      USUAL_NAME_BYTES);
    buf_append(&import->accounts, bytes_of(&account, sizeof account));
}

static int compare_accounts(const void *first, const void *second)
{
    const struct mosq_account *a = first;
    const struct mosq_account *b = second;
    int order = bytes_compare(a->name, b->name);
    return order ? order : (a->line > b->line) - (a->line < b->line);
}

/* Sorts the accounts, and keeps the first of each name. */
static void drop_repeats(struct mosq_import *import)
{
    struct mosq_account *accounts = BUF_ITEMS(&import->accounts, struct mosq_account);
    size_t count = BUF_COUNT(&import->accounts, struct mosq_account);
    if (!count)
        return;
    qsort(accounts, count, sizeof *accounts, compare_accounts);
    size_t last = 0;
    for (size_t i = 1; i < count; i++) {
        struct mosq_line line = { accounts[i].file, accounts[i].line, .shown = accounts[i].name };
        if (!bytes_equal(accounts[i].name, accounts[last].name))
            accounts[++last] = accounts[i];
        else if (accounts[last].rights)
            adm_mosq_note(import, MOSQ_SKIPPED, &line,
                          "dynamic security has a client of this name, which comes over instead");
        else
            adm_mosq_note(import,
                          bytes_equal(accounts[i].hash, accounts[last].hash) ? MOSQ_SKIPPED
                                                                             : MOSQ_ERROR,
                          &line, "this name is on line %zu already", accounts[last].line);
    }
    import->accounts.len = (last + 1) * sizeof *accounts;
}

void adm_mosq_read_passwords(struct mosq_import *import)
{
    struct bytes rest = bytes_str(import->password_file);
    struct mosq_line line = { .file = "passwordFile" };
    while (adm_mosq_next_line(import, &rest, &line))
        read_account(import, &line);
    drop_repeats(import);
}
