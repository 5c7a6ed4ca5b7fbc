#include "common/config/config.h"

#include "common/access/password.h"
#include "common/config/config_file.h"
#include "common/platform/file.h"
#include "common/testing/test_directory.h"

static struct fault fault;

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
          "config.json: web.addr: is given twice" },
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
        { "{\"cluster\": {\"node\": \"a\"}}", "cluster.url: is required" },
        { "{\"cluster\": {\"url\": \"nats\"}}", "cluster.node: is required" },
        { "{\"cluster\": {\"node\": \"a.b\"}}", "cluster.node: must be up to 63 of" },
        { "{\"cluster\": {\"name\": \"a/b\"}}", "cluster.name: must be up to 63 of" },
        { "{\"cluster\": {\"node\": "
          "\"0123456789012345678901234567890123456789012345678901234567890123\"}}",
          "cluster.node: must be up to 63 of" },
        { "{\"cluster\": {\"url\": \"nats://u:p@h\"}}", "cluster.url: put the user and" },
        { "{\"cluster\": {\"url\": \"tls://h\"}}", "cluster.url: there is no TLS" },
        { "{\"cluster\": {\"url\": \"http://h\"}}", "cluster.url: is not an address" },
        { "{\"cluster\": {\"url\": \"h, :4222\"}}", "cluster.url: is not an address" },
        { "{\"cluster\": {\"url\": \"h\", \"node\": \"a\"}, \"persistence\": false}",
          "persistence: must be true in a cluster" },
        { "{\"dataDir\": \"\"}", "dataDir: must not be empty" },
        { "{\"dataDir\": \"D:\\temp\"}", "dataDir: has a control character" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_null(load(cases[i][0], NULL));
        assert_contains(fault.message, cases[i][1]);
    }
}

static void a_cluster_has_defaults_and_hides_its_secret(void **state)
{
    (void)state;
    struct config *config =
        load("{\"cluster\": {\"url\": \"NATS://a:1/, [::1] b\", \"node\": \"n-1\","
             " \"name\": \"\", \"credentials\": \"u:hush\"}}",
             NULL);
    assert_true(config_in_cluster(config));
    assert_string_equal(config->cluster.url, "nats://a:1,nats://[::1]:4222,nats://b:4222");
    assert_string_equal(config->cluster.name, "elxmqtt");
    char *values = config_describe(config);
    assert_contains(values, "n-1");
    assert_contains(values, " elxmqtt\n");
    assert_null(strstr(values, "hush"));
    free(values);
    config_free(config);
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        in_directory(config_layers_defaults_file_and_flags),
        in_directory(config_faults_name_the_key),
        in_directory(a_cluster_has_defaults_and_hides_its_secret),
        in_directory(a_new_hash_displaces_every_spelling_of_the_password),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
