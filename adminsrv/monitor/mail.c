#include "adminsrv/monitor/mail.h"

#include <ctype.h>
#define CURL_DISABLE_TYPECHECK /* its macros cannot call through a table */
#include <curl/curl.h>
#include <stdlib.h>
#include <uv.h>

#include "common/access/password.h"
#include "common/base/clock.h"
#include "common/base/mem.h"
#include "common/platform/library.h"
#include "common/tls/tls.h"

#define FUNCTIONS(X)      \
    X(curl_easy_cleanup)  \
    X(curl_easy_init)     \
    X(curl_easy_perform)  \
    X(curl_easy_setopt)   \
    X(curl_easy_strerror) \
    X(curl_mime_addpart)  \
    X(curl_mime_data)     \
    X(curl_mime_encoder)  \
    X(curl_mime_free)     \
    X(curl_mime_init)     \
    X(curl_mime_type)     \
    X(curl_slist_append)  \
    X(curl_slist_free_all)
LIBRARY(libcurl, FUNCTIONS);

enum { CONNECT_TIMEOUT_S = 10, TIMEOUT_S = 25 };

/* Takes line. */
static void add_line(struct curl_slist **list, char *line)
{
    *list = libcurl.curl_slist_append(*list, line);
    free(line);
}

/* RFC 5322 has its own form of the time. */
static char *date_header(void)
{
    static const char *const months[] = { "Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                          "Jul", "Aug", "Sep", "Oct", "Nov", "Dec" };
    char now[CLOCK_TEXT_MAX]; /* 2026-01-31T12:00:00.000Z */
    clock_format(clock_utc_ms(), now);
    return mem_printf("Date: %.2s %s %.4s %.8s +0000", now + 8,
                      months[strtol(now + 5, NULL, 10) - 1], now, now + 11);
}

static struct curl_slist *make_headers(const struct adm_mail *mail, const char *from,
                                       const char *host)
{
    struct buf to = { 0 };
    for (size_t i = 0; i < mail->to->count; i++)
        buf_printf(&to, "%s<%s>", i ? ",\r\n " : "To: ", mail->to->items[i]);
    char unique[PASSWORD_SECRET_SIZE];
    password_new_token(unique);

    struct curl_slist *headers = NULL;
    add_line(&headers, date_header());
    add_line(&headers, mem_printf("From: elxmqttbroker <%s>", from));
    add_line(&headers, (char *)to.ptr);
    add_line(&headers, mem_printf("Subject: [elxmqttbroker %s] %s", host, mail->subject));
    add_line(&headers, mem_printf("Message-ID: <%s@%s>", unique, host));
    return libcurl.curl_slist_append(headers, "Auto-Submitted: auto-generated");
}

static int check_cancel(void *cancel, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    (void)a, (void)b, (void)c, (void)d;
    return *(atomic_bool *)cancel;
}

static void set_server(CURL *curl, const struct smtp_settings *smtp, const char *own_host)
{
    bool bare_ipv6 = strchr(smtp->host, ':') && smtp->host[0] != '[';
    /* The path is the name that is given in EHLO. */
    char *url = mem_printf("%s://%s%s%s:%u/%s", smtp->security == SMTP_TLS ? "smtps" : "smtp",
                           bare_ipv6 ? "[" : "", smtp->host, bare_ipv6 ? "]" : "",
                           (unsigned)smtp->port, own_host);
    libcurl.curl_easy_setopt(curl, CURLOPT_URL, url);
    free(url);
    libcurl.curl_easy_setopt(curl, CURLOPT_PROXY, "");
    libcurl.curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    libcurl.curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
    libcurl.curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)TIMEOUT_S);
    libcurl.curl_easy_setopt(
        curl, CURLOPT_USE_SSL,
        (long)(smtp->security == SMTP_PLAIN ? CURLUSESSL_NONE : CURLUSESSL_ALL));
    libcurl.curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, smtp->insecure ? 0L : 1L);
    libcurl.curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, smtp->insecure ? 0L : 2L);
    if (*smtp->ca) {
        struct curl_blob ca = { smtp->ca, strlen(smtp->ca), CURL_BLOB_COPY };
        libcurl.curl_easy_setopt(curl, CURLOPT_CAINFO_BLOB, &ca);
        libcurl.curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    } else {
        libcurl.curl_easy_setopt(curl, CURLOPT_SSL_OPTIONS, (long)CURLSSLOPT_NATIVE_CA);
    }
    if (*smtp->username) {
        libcurl.curl_easy_setopt(curl, CURLOPT_USERNAME, smtp->username);
        libcurl.curl_easy_setopt(curl, CURLOPT_PASSWORD, smtp->password);
        /* Those that take a password. libcurl would prefer GSSAPI, and not fall back from it. */
        libcurl.curl_easy_setopt(curl, CURLOPT_LOGIN_OPTIONS,
                                 "AUTH=PLAIN;AUTH=LOGIN;AUTH=CRAM-MD5;AUTH=DIGEST-MD5;AUTH=NTLM;"
                                 "AUTH=SCRAM-SHA-1;AUTH=SCRAM-SHA-256");
    }
}

static curl_mime *make_body(CURL *curl, const char *text)
{
    curl_mime *body = libcurl.curl_mime_init(curl);
    curl_mimepart *part = libcurl.curl_mime_addpart(body);
    libcurl.curl_mime_data(part, text, CURL_ZERO_TERMINATED);
    libcurl.curl_mime_type(part, "text/plain; charset=utf-8");
    libcurl.curl_mime_encoder(part, "quoted-printable");
    return body;
}

/* libcurl does not tell which recipients were refused, except in its trace of the dialogue. */
struct dialogue {
    const struct text_list *to;
    size_t named; /* recipients so far */
    bool awaits_answer;
    struct buf refusals;
};

static int trace(CURL *curl, curl_infotype type, char *data, size_t size, void *context)
{
    (void)curl;
    struct dialogue *dialogue = context;
    struct bytes line = bytes_of(data, size);
    if (type == CURLINFO_HEADER_OUT && bytes_starts_with(line, BYTES("RCPT TO:")) &&
        dialogue->named < dialogue->to->count) {
        dialogue->named++;
        dialogue->awaits_answer = true;
    } else if (type == CURLINFO_HEADER_IN && dialogue->awaits_answer && size) {
        dialogue->awaits_answer = false;
        while (line.len && isspace(line.ptr[line.len - 1]))
            line.len--;
        if (data[0] != '2')
            buf_printf(&dialogue->refusals, "%s%s (%.*s)", dialogue->refusals.len ? ", " : "",
                       dialogue->to->items[dialogue->named - 1], BYTES_ARG(line));
    }
    return 0;
}

static enum adm_mail_outcome judge(CURLcode result, const char *error, struct bytes refusals,
                                   struct fault *fault)
{
    if (result != CURLE_OK) {
        fault_format(fault, FAULT_UNAVAILABLE, "smtp: %s%s%.*s",
                     *error ? error : libcurl.curl_easy_strerror(result),
                     refusals.len ? "; the server refused " : "", BYTES_ARG(refusals));
        tls_strip_error_code(fault->message);
        return ADM_MAIL_FAILED;
    }
    if (!refusals.len)
        return ADM_MAIL_SENT;
    fault_format(fault, FAULT_UNAVAILABLE,
                 "smtp: the mail went to the other recipients, but the server refused %.*s",
                 BYTES_ARG(refusals));
    return ADM_MAIL_SENT_TO_SOME;
}

enum adm_mail_outcome adm_mail_send(const struct smtp_settings *smtp, const struct adm_mail *mail,
                                    atomic_bool *cancel, struct fault *fault)
{
    if (!library_load(&libcurl.library, fault)) {
        fault_prepend(fault, "smtp: ");
        return ADM_MAIL_FAILED;
    }
    CURL *curl = libcurl.curl_easy_init();
    if (!curl)
        return judge(CURLE_FAILED_INIT, "libcurl cannot start", BYTES(""), fault);
    char host[UV_MAXHOSTNAMESIZE] = "localhost";
    size_t host_size = sizeof host;
    uv_os_gethostname(host, &host_size);
    char *from = *smtp->from ? mem_strdup(smtp->from) : mem_printf("elxmqttbroker@%s", host);
    struct curl_slist *headers = make_headers(mail, from, host);
    struct curl_slist *recipients = NULL;
    for (size_t i = 0; i < mail->to->count; i++)
        recipients = libcurl.curl_slist_append(recipients, mail->to->items[i]);
    curl_mime *body = make_body(curl, mail->body);
    char error[CURL_ERROR_SIZE] = "";

    set_server(curl, smtp, host);
    libcurl.curl_easy_setopt(curl, CURLOPT_MAIL_FROM, from);
    libcurl.curl_easy_setopt(curl, CURLOPT_MAIL_RCPT, recipients);
    /* One address that has lapsed must not silence the alerts for all. */
    libcurl.curl_easy_setopt(curl, CURLOPT_MAIL_RCPT_ALLLOWFAILS, 1L);
    libcurl.curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    libcurl.curl_easy_setopt(curl, CURLOPT_MIMEPOST, body);
    libcurl.curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, error);
    libcurl.curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_cancel);
    libcurl.curl_easy_setopt(curl, CURLOPT_XFERINFODATA, cancel);
    libcurl.curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    struct dialogue dialogue = { .to = mail->to };
    libcurl.curl_easy_setopt(curl, CURLOPT_DEBUGFUNCTION, trace);
    libcurl.curl_easy_setopt(curl, CURLOPT_DEBUGDATA, &dialogue);
    libcurl.curl_easy_setopt(curl, CURLOPT_VERBOSE, 1L);
    CURLcode result = libcurl.curl_easy_perform(curl);

    libcurl.curl_easy_cleanup(curl);
    libcurl.curl_mime_free(body);
    libcurl.curl_slist_free_all(recipients);
    libcurl.curl_slist_free_all(headers);
    free(from);
    enum adm_mail_outcome outcome = judge(result, error, buf_bytes(&dialogue.refusals), fault);
    buf_deinit(&dialogue.refusals);
    return outcome;
}
