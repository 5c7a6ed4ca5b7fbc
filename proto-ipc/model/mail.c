#include "proto-ipc/model/mail.h"

#include "proto-ipc/model/base/checks.h"

enum { MAX_ADDRESS_BYTES = 254, MAX_LOGIN_BYTES = 1024, MAX_RECIPIENTS = 100, DAY_S = 24 * 3600 };

static const char *const securities[] = { "starttls", "tls", "none", NULL };

/* What passes goes into an SMTP command and a mail header as it is. */
static bool check_mailbox(const char *text, struct fault *fault)
{
    const char *at = strchr(text, '@');
    if (!at || at == text || !at[1] || strpbrk(text, " <>,;\"()") ||
        strlen(text) > MAX_ADDRESS_BYTES)
        return fault_set(fault, FAULT_INVALID_INPUT,
                         "must be one bare address, such as broker@example.com");
    return true;
}

#define SMTP(key, type, member) FIELD(key, type, smtp_settings, member)

static const struct field smtp_fields[] = {
    { SMTP("host", LINE, host), .max = MAX_ADDRESS_BYTES, .check = check_host },
    { SMTP("port", NUMBER, port), .initial = 587, .min = 1, .max = UINT16_MAX },
    { SMTP("security", CHOICE, security), .choices = securities },
    { SMTP("username", LINE, username), .max = MAX_LOGIN_BYTES },
    { SMTP("password", LINE, password), .max = MAX_LOGIN_BYTES },
    { SMTP("from", LINE, from), .max = MAX_ADDRESS_BYTES, .check = check_mailbox },
    { SMTP("ca", TEXT, ca), .max = CHECK_MAX_PEM_BYTES, .check = check_certificates },
    { SMTP("insecure", BOOL, insecure) },
    { 0 },
};

const struct schema smtp_schema = {
    .fields = smtp_fields,
    .size = sizeof(struct smtp_settings),
    KEEPS_CHOICES(smtp_settings),
};

#define ALERT(key, type, member) FIELD(key, type, alert_settings, member)

static const struct field alert_fields[] = {
    { ALERT("to", LINES, to), .max = MAX_RECIPIENTS, .check = check_mailbox },
    { ALERT("brokerDown", BOOL, broker_down), .initial = true },
    { ALERT("storeFailing", BOOL, store_failing), .initial = true },
    { ALERT("bridgeDown", BOOL, bridge_down), .initial = true },
    { ALERT("sinkDown", BOOL, sink_down), .initial = true },
    { ALERT("certificateExpiry", BOOL, certificate_expiry), .initial = true },
    { ALERT("refusedLogins", BOOL, refused_logins), .initial = true },
    { ALERT("messagesLost", BOOL, messages_lost), .initial = true },
    { ALERT("filling", BOOL, filling), .initial = true },
    { ALERT("provisionFailed", BOOL, provision_failed), .initial = true },
    { ALERT("cluster", BOOL, cluster), .initial = true },
    { ALERT("certificateDays", NUMBER, certificate_days), .initial = 14, .max = 36500 },
    { ALERT("refusedPerMinute", NUMBER, refused_per_minute), .initial = 100, .max = UINT32_MAX },
    { ALERT("delaySeconds", NUMBER, delay_s), .initial = 10, .max = DAY_S },
    { 0 },
};

const struct schema alerts_schema = {
    .fields = alert_fields,
    .size = sizeof(struct alert_settings),
    KEEPS_CHOICES(alert_settings),
};
