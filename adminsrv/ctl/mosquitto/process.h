/* Finds a running Mosquitto by its configuration, since a container may publish its ports under
 * other numbers. It needs /proc, and the right to look into that process. */
#pragma once

/* The id of a process named mosquitto that was started with this very file, or 0. */
long ctl_mosquitto_find_process(const char *config_path);
