/* settings.smtp and settings.alerts. Each is a model (model.h). No text holds a line break, the
 * PEM of ca aside. */
#pragma once

#include "common/schema/schema.h"

enum smtp_security { SMTP_STARTTLS, SMTP_TLS, SMTP_PLAIN };

struct smtp_settings {
    char *host; /* "" turns mail off */
    uint64_t port;
    enum smtp_security security;
    char *ca; /* PEM text; "" trusts the system's authorities */
    bool insecure;
    char *username;
    char *password;
    char *from;
    uint64_t chosen; /* see KEEPS_CHOICES */
};

struct alert_settings {
    struct text_list to;
    bool broker_down;
    bool store_failing;
    bool bridge_down;
    bool sink_down;
    bool certificate_expiry;
    bool refused_logins;
    bool messages_lost;
    bool filling;
    bool provision_failed;
    bool cluster;
    uint64_t certificate_days; /* how long before expiry to warn */
    uint64_t refused_per_minute;
    uint64_t delay_s; /* how long an outage must last to be mailed */
    uint64_t chosen;  /* see KEEPS_CHOICES */
};

extern const struct schema smtp_schema;
extern const struct schema alerts_schema;
