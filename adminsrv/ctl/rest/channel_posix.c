#include "adminsrv/ctl/rest/channel.h"

#include <errno.h>

#include "common/base/mem.h"
#include "common/config/config.h"

const char ctl_way_to_rights[] = "sudo";

char *ctl_installed_config(void)
{
    return mem_strdup("/opt/elxmqttbroker/" CONFIG_FILE_NAME);
}

void ctl_channel_use(CURL *curl, const char *socket)
{
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, socket);
}

const char *ctl_channel_advice(CURL *curl)
{
    long error = 0;
    curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &error);
    return error == EACCES ? "permission denied; try sudo" : "is the broker running?";
}
