/* The way to adminsrv: the ctl socket, or the named pipe that stands for it on Windows. */
#pragma once

#include <curl/curl.h>

/* Where the package or the installer keeps config.json. Released with free(). */
char *ctl_installed_config(void);
/* How a user gets the rights to read that, such as "sudo". */
extern const char ctl_way_to_rights[];

/* socket is from os_socket_path(), and is borrowed for the transfer. */
void ctl_channel_use(CURL *curl, const char *socket);
/* What to try after CURLE_COULDNT_CONNECT. */
const char *ctl_channel_advice(CURL *curl);
