#include "common/access/password.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "common/base/mem.h"

#define KEY_OF_32 "VawEblbjCJ/sFpHCJUS2BflBhSFt3gRl5oudV8INrLw="

static void hashes_from_elsewhere_verify(void **state)
{
    (void)state;
    static const struct {
        const char *stored;
        const char *password;
        uint32_t iterations;
    } cases[] = {
        /* RFC 7914, section 11; then the same without padding. */
        { "pbkdf2-sha256$1$c2FsdA==$" KEY_OF_32, "passwd", 1 },
        { "pbkdf2-sha256$1$c2FsdA$VawEblbjCJ/sFpHCJUS2BflBhSFt3gRl5oudV8INrLw", "passwd", 1 },
        { "$6$AAECAwQFBgcICQoL$5W8GCQ9GLgmhmQvoa8jmRaPnsh82mRigdSv6mQsK0sMIII/"
          "WznlQb1g+RWddfoAKTMzBJP1deJU+Rp/1QZ0zZg==",
          "correct horse", 1 },
        { "$7$101$AAECAwQFBgcICQoL$lp0Cm29zl+CI/RXyXDKvLye7OxM3OuE6RMzgXTX/f3imS/"
          "pFh2Ur7yarLDpKRUKpB0tOj6l0UrRv41zqxmD4tg==",
          "correct horse", 101 },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_int_equal(password_iterations(cases[i].stored), cases[i].iterations);
        assert_true(password_verify(cases[i].stored, bytes_str(cases[i].password)));
        assert_false(password_verify(cases[i].stored, BYTES("correct horsE")));
        assert_false(password_verify(cases[i].stored, bytes_of(NULL, 0)));
    }
    assert_true(password_verify(cases[2].stored, BYTES("correct horse\0ignored by Mosquitto")));
}

static void chosen_passwords_are_stretched(void **state)
{
    (void)state;
    char *stored = password_hash(BYTES("s3nsorPass!"));
    assert_true(bytes_starts_with(bytes_str(stored), BYTES("pbkdf2-sha256$210000$")));
    assert_true(password_verify(stored, BYTES("s3nsorPass!")));
    free(stored);
}

static void generated_passwords_differ_and_take_one_iteration(void **state)
{
    (void)state;
    char secrets[2][PASSWORD_SECRET_SIZE];
    char *first = password_generate(secrets[0]);
    char *second = password_generate(secrets[1]);
    assert_int_equal(strspn(secrets[0], "0123456789abcdef") * 4, 192);
    assert_int_equal(password_iterations(first), 1);
    assert_true(password_verify(first, bytes_str(secrets[0])));
    assert_false(password_verify(first, bytes_str(secrets[1])));
    assert_memory_not_equal(first, second, strrchr(first, '$') - first);
    free(first);
    free(second);
}

static void malformed_hashes_admit_nobody(void **state)
{
    (void)state;
    static const char *const malformed[] = {
        "",
        "passwd",
        "pbkdf2-sha256$",
        "pbkdf2-sha256$1$c2FsdA==",
        "pbkdf2-sha256$1$c2FsdA==$",
        "pbkdf2-sha256$1$c2FsdA==$VawE",
        "pbkdf2-sha256$1$$" KEY_OF_32,
        "pbkdf2-sha256$0$c2FsdA==$" KEY_OF_32,
        "pbkdf2-sha256$+1$c2FsdA==$" KEY_OF_32,
        "pbkdf2-sha256$4294967297$c2FsdA==$" KEY_OF_32,
        "pbkdf2-sha256$1$c2F*dA==$" KEY_OF_32,
        "pbkdf2-sha256$1$c2FsdA==$" KEY_OF_32 "$",
        "$6$c2FsdA==$" KEY_OF_32,
        "$argon2id$v=19$m=47104,t=1,p=1$c2FsdA$" KEY_OF_32,
    };
    for (size_t i = 0; i < ARRAY_LEN(malformed); i++) {
        if (password_hash_valid(malformed[i]) || password_verify(malformed[i], BYTES("passwd")))
            fail_msg("accepted %s", malformed[i]);
    }
}

static void tokens_are_kept_as_sha256(void **state)
{
    (void)state;
    char hash[PASSWORD_TOKEN_HASH_SIZE];
    password_hash_token(BYTES("abc"), hash);
    assert_string_equal(hash, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    assert_true(password_equal(BYTES("abc"), BYTES("abc")));
    assert_false(password_equal(BYTES("abc"), BYTES("abc\0")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hashes_from_elsewhere_verify),
        cmocka_unit_test(chosen_passwords_are_stretched),
        cmocka_unit_test(generated_passwords_differ_and_take_one_iteration),
        cmocka_unit_test(malformed_hashes_admit_nobody),
        cmocka_unit_test(tokens_are_kept_as_sha256),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
