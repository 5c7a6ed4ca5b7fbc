/* When brokerd stops, it leaves the events that adminsrv has not collected in a file of the data
 * directory. Each line is a reply to events.read. adminsrv stores them, and removes the file. */
#pragma once

#define IPC_LEFTOVER_FILE "last-events.jsonl"
