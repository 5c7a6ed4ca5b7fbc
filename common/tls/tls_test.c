#include "common/tls/tls.h"

#include "common/testing/test_directory.h"
#include "common/tls/selfsigned.h"

static struct fault fault;

static void tls_reloads_only_a_matching_pair(void **state)
{
    (void)state;
    char *hosts[] = { "localhost" };
    struct config_tls first = { "1.crt", "1.key",          true, { hosts, 1 }, "",
                                "",      CLIENT_AUTH_NONE, false };
    struct config_tls second = first;
    second.cert = "2.crt";
    second.key = "2.key";
    assert_true(selfsigned_ensure(&first, &fault) && selfsigned_ensure(&second, &fault));
    struct tls_server *server = tls_server_new(&first, true, &fault);
    assert_non_null(server);
    assert_int_equal(tls_server_expiry_ms(server), 253402300799000); /* the end of 9999 */
    assert_true(selfsigned_ensure(&first, &fault));
    assert_int_equal(tls_server_refresh(server, &fault), TLS_UNCHANGED);

    SSL_CTX *old = tls_server_context(server);
    assert_int_equal(rename(second.cert, first.cert), 0);
    assert_int_equal(tls_server_refresh(server, &fault), TLS_KEPT_OLD);
    assert_string_equal(fault.message, "tls.key: 1.key does not match the certificate 1.crt");
    assert_ptr_equal(tls_server_context(server), old);
    assert_int_equal(tls_server_refresh(server, &fault), TLS_UNCHANGED);
    assert_int_equal(rename(second.key, first.key), 0);
    assert_int_equal(tls_server_refresh(server, &fault), TLS_RELOADED);
    tls_server_free(server);

    assert_null(tls_server_new(&second, true, &fault));
    assert_string_equal(fault.message, "tls.key: cannot read 2.key: no such file or directory");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        in_directory(tls_reloads_only_a_matching_pair),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
