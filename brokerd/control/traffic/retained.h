/* Retained messages: as a list, as a tree of topics, and deleting them. The core keeps each branch
 * together, so a branch is a range of ranks, and is counted or passed over without being walked. */
#pragma once

#include "brokerd/control/request/command.h"

bk_slow_command_fn bk_command_retained_list;
bk_slow_command_fn bk_command_topics_list;
bk_slow_command_fn bk_command_retained_delete;
