#include "proto-ipc/websocket/upgrade.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <strings.h>

#include "common/base/mem.h"

#define KEY_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

enum { KEY_LEN = 24 }; /* 16 bytes in base64 */

static bool is_word(struct bytes text, const char *word)
{
    return text.len == strlen(word) && strncasecmp((const char *)text.ptr, word, text.len) == 0;
}

static bool is_separator(uint8_t c)
{
    return c == ',' || c == ' ' || c == '\t';
}

/* Takes the next item off a comma-separated list; it is empty after the last. */
static struct bytes next_item(struct bytes *list)
{
    while (list->len && is_separator(list->ptr[0]))
        *list = bytes_skip(*list, 1);
    struct bytes item = bytes_of(list->ptr, 0);
    while (item.len < list->len && !is_separator(list->ptr[item.len]))
        item.len++;
    *list = bytes_skip(*list, item.len);
    return item;
}

static void read_connection(struct upgrade *upgrade, struct bytes item)
{
    upgrade->asks_upgrade |= is_word(item, "upgrade");
}

static void read_upgrade(struct upgrade *upgrade, struct bytes item)
{
    upgrade->asks_websocket |= is_word(item, "websocket");
}

static void read_version(struct upgrade *upgrade, struct bytes item)
{
    upgrade->knows_version |= is_word(item, UPGRADE_VERSION);
}

static void read_protocol(struct upgrade *upgrade, struct bytes item)
{
    upgrade->offers_protocol = true;
    if (bytes_equal(item, BYTES("mqtt")))
        upgrade->protocol = "mqtt";
    else if (!upgrade->protocol && bytes_equal(item, BYTES("mqttv3.1")))
        upgrade->protocol = "mqttv3.1";
}

static void read_key(struct upgrade *upgrade, struct bytes item)
{
    if (item.len != KEY_LEN)
        return;
    uint8_t text[KEY_LEN + sizeof KEY_SUFFIX - 1];
    bytes_put(bytes_put(text, item), BYTES(KEY_SUFFIX));
    uint8_t digest[SHA_DIGEST_LENGTH];
    if (SHA1(text, sizeof text, digest))
        EVP_EncodeBlock((uint8_t *)upgrade->accept, digest, sizeof digest);
}

static const struct {
    const char *name;
    void (*read_item)(struct upgrade *upgrade, struct bytes item);
} headers[] = {
    { "Connection", read_connection },         { "Upgrade", read_upgrade },
    { "Sec-WebSocket-Version", read_version }, { "Sec-WebSocket-Protocol", read_protocol },
    { "Sec-WebSocket-Key", read_key },
};

void upgrade_read_header(struct upgrade *upgrade, struct bytes name, struct bytes value)
{
    for (size_t i = 0; i < ARRAY_LEN(headers); i++) {
        if (!is_word(name, headers[i].name))
            continue;
        for (struct bytes item = next_item(&value); item.len; item = next_item(&value))
            headers[i].read_item(upgrade, item);
    }
}

bool upgrade_check(const struct upgrade *upgrade, struct fault *fault)
{
    const char *problem = NULL;
    if (!upgrade->asks_websocket)
        problem = "Upgrade: must be websocket, as this address serves MQTT over WebSocket";
    else if (!upgrade->asks_upgrade)
        problem = "Connection: must include Upgrade";
    else if (!upgrade->knows_version)
        problem = "Sec-WebSocket-Version: must be " UPGRADE_VERSION;
    else if (!upgrade->accept[0])
        problem = "Sec-WebSocket-Key: must be 16 bytes in base64";
    else if (upgrade->offers_protocol && !upgrade->protocol)
        problem = "Sec-WebSocket-Protocol: must include mqtt or mqttv3.1";
    return !problem || fault_set(fault, FAULT_INVALID_INPUT, "%s", problem);
}
