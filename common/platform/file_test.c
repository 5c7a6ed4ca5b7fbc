/* What is kept on disk: files, locks, the config and certificates. Each test runs in a directory
 * of its own. */
#include "common/platform/file.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/access/password.h"
#include "common/base/clock.h"
#include "common/config/config_file.h"
#include "common/platform/os.h"
#include "common/testing/test_cmocka.h"
#include "common/tls/selfsigned.h"
#include "common/tls/tls.h"

static struct fault fault;

static int enter_directory(void **state)
{
    *state = mem_strdup("/tmp/elx-unit-XXXXXX");
    return mkdtemp(*state) ? chdir(*state) : -1;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)kind, (void)place;
    return remove(path);
}

static int remove_directory(void **state)
{
    int result = nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return result;
}

static void replaces_whole_or_not_at_all(void **state)
{
    (void)state;
    static uint8_t large[100000];
    large[sizeof large - 1] = '!';
    const struct bytes parts[] = { BYTES("a"), bytes_of(large, sizeof large), BYTES(""),
                                   BYTES("z") };
    assert_true(file_replace_parts("f", parts, ARRAY_LEN(parts), &fault));
    assert_true(file_make_directory("f.tmp/in/the/way", &fault));
    assert_false(file_replace("f", BYTES("lost"), &fault));

    struct buf text = { 0 };
    assert_true(file_read("f", sizeof large + 2, &text, &fault));
    assert_true(text.len == sizeof large + 2 && text.ptr[0] == 'a');
    assert_string_equal((const char *)text.ptr + sizeof large, "!z");
    assert_false(file_read("f", sizeof large + 1, &text, &fault));
    assert_int_equal(fault.code, FAULT_TOO_LARGE);
    assert_false(file_read("g", 1, &text, &fault));
    assert_int_equal(fault.code, FAULT_NOT_FOUND);
    buf_deinit(&text);
}

static void a_lock_has_one_holder(void **state)
{
    (void)state;
    struct os_lock *first = os_lock_file("lock", &fault);
    assert_non_null(first);
    assert_null(os_lock_file("lock", &fault));
    assert_int_equal(fault.code, FAULT_DUPLICATE);
    os_unlock(first);
    struct os_lock *second = os_lock_file("lock", &fault);
    assert_non_null(second);
    os_unlock(second);
}

static struct config *load(const char *text, const struct config_overrides *overrides)
{
    assert_true(file_make_directory("etc", &fault));
    assert_true(file_replace("etc/config.json", bytes_str(text), &fault));
    return config_load("etc/config.json", overrides, &fault);
}

static void assert_path(const char *actual, const char *relative)
{
    char *expected = file_path_absolute(relative);
    assert_string_equal(actual, expected);
    free(expected);
}

static void config_layers_defaults_file_and_flags(void **state)
{
    (void)state;
    const struct config_overrides flags = { .data_dir = "here", .web = "" };
    struct config *config =
        load("{\"mqtt\": {\"ws\": \"[::1]:80\", \"tls\": null}, \"LogLevel\": \"WARN\","
             " \"runDir\": \"./run\", \"owner\": 1, \"web\": {\"_port\": 1}}",
             &flags);
    assert_non_null(config);
    assert_path(config->data_dir, "here");
    assert_path(config->tls.cert, "here/cert.pem");
    assert_path(config->run_dir, "etc/run");
    assert_int_equal(config->mqtt.tls.port, 8883);
    assert_string_equal(config->mqtt.ws.host, "::1");
    assert_false(listen_address_on(&config->web.addr));
    assert_int_equal(config->log_level, LOG_LEVEL_WARN);
    assert_int_equal(config->warnings.count, 1);
    assert_contains(config->warnings.items[0], "unknown key owner");
    config_free(config);
}

static void config_faults_name_the_key(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "[]", "config.json: must be an object" },
        { "{\"mqtt\": \":1883\"}", "mqtt: must be an object" },
        { "{\"mqtt.tcp\": \":1\"}", "mqtt.tcp: write it as nested objects" },
        { "{\"auth\": {\"passwordFil\": \"x\"}}",
          "auth.passwordFil: unknown key; the nearest is auth.password" },
        { "{\"tls\": {\"clientAuht\": null}}",
          "tls.clientAuht: unknown key; the nearest is tls.clientAuth" },
        { "{\"mqtt\": {\"tpc\": \"\"}}", "mqtt.tpc: unknown key; the nearest is mqtt.tcp" },
        { "{\"web\": {\"address\": \"\"}}", "web.address: unknown key; the nearest is web.addr" },
        { "{\"mqtt\": {\"clientAuth\": \"require\"}}",
          "mqtt.clientAuth: unknown key; the nearest is tls.clientAuth" },
        { "{\"authentication\": {}}", "authentication: unknown key; the nearest is auth" },
        { "{\"tls\": {}, \"a\": \"\\\"}\", \"tls\" : {}}", "config.json: tls: is given twice" },
        { "{\"//\": 1, \"//\": 2, \"web\": {\"addr\": \"\", \"addr\": \":1\"}}",
          "config.json: addr: is given twice" },
        { "{\"tsl\": {}}", "tsl: unknown key; the nearest is tls" },
        { "{\"mqtt_auth\": {}}", "mqtt_auth: unknown key; the nearest is mqttAuth" },
        { "{\"mqtt\": {\"mqttAuth\": {}}}", "mqtt.mqttAuth: unknown key; the nearest is mqttAuth" },
        { "{\"password\": \"x\"}", "password: unknown key; the nearest is auth.password" },
        { "{\"web.adr\": \"\"}", "web.adr: unknown key; the nearest is web.addr" },
        { "{\"dataDir \": \"x\"}", "dataDir : unknown key; the nearest is dataDir" },
        { "{\"mqtt\": {\"tcp\": 1883}}", "mqtt.tcp: must be a string" },
        { "{\"mqtt\": {\"tcp\": \"1883\"}}", "mqtt.tcp: \"1883\" is not an address" },
        { "{\"mqtt\": {\"tcp\": \":65536\"}}", "mqtt.tcp: \":65536\" is not" },
        { "{\"mqtt\": {\"tcp\": \"::1:1883\"}}", "mqtt.tcp: \"::1:1883\" is not" },
        { "{\"mqtt\": {\"tcp\": \"10.0.0.256:1\"}}", "mqtt.tcp: \"10.0.0.256:1\" is not" },
        { "{\"web\": {\"addr\": \"[::1]:1883\"}}",
          "web.addr: port 1883 is already in use by mqtt.tcp" },
        { "{\"web\": {\"trustedProxies\": [\"::1\", 5]}}", "web.trustedProxies[1]: must be an IP" },
        { "{\"tls\": {\"hosts\": [\"a b\"]}}", "tls.hosts[0]: must be a host name" },
        { "{\"tls\": {\"hosts\": []}}", "tls.hosts: " },
        { "{\"tls\": {\"cert\": \"c\"}}", "tls.key: is required" },
        { "{\"tls\": {\"selfSigned\": false}}", "tls.cert: a TLS listener needs" },
        { "{\"tls\": {\"clientAuth\": \"require\"}}", "tls.clientCa: is required" },
        { "{\"tls\": {\"clientAuth\": true}}",
          "tls.clientAuth: must be none, optional or require" },
        { "{\"auth\": {\"passwordHash\": \"secret\"}}", "auth.passwordHash: is not a hash" },
        { "{\"persistence\": \"false\"}", "persistence: must be true or false" },
        { "{\"dataDir\": \"\"}", "dataDir: must not be empty" },
        { "{\"dataDir\": \"D:\\temp\"}", "dataDir: has a control character" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_null(load(cases[i][0], NULL));
        assert_contains(fault.message, cases[i][1]);
    }
}

static void a_new_hash_displaces_every_spelling_of_the_password(void **state)
{
    (void)state;
    char secret[PASSWORD_SECRET_SIZE];
    char *hash = password_generate(secret);
    struct config *before = load("{\"Auth\": {\"Password\": \"old\", \"username\": \"op\"}}", NULL);
    assert_true(config_store_password_hash(before, hash, &fault));
    struct config *after = config_load(before->path, NULL, &fault);
    assert_string_equal(after->auth.username, "op");
    assert_string_equal(after->auth.password, "");
    assert_string_equal(after->auth.password_hash, hash);
    config_free(after);
    config_free(before);
    free(hash);
}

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

#define in_directory(test) cmocka_unit_test_setup_teardown(test, enter_directory, remove_directory)

int main(void)
{
    const struct CMUnitTest tests[] = {
        in_directory(replaces_whole_or_not_at_all),
        in_directory(a_lock_has_one_holder),
        in_directory(config_layers_defaults_file_and_flags),
        in_directory(config_faults_name_the_key),
        in_directory(a_new_hash_displaces_every_spelling_of_the_password),
        in_directory(tls_reloads_only_a_matching_pair),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
