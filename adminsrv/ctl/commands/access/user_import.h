/* The command "users import". */
#pragma once

#include "adminsrv/ctl/base/command.h"

extern const struct ctl_option ctl_user_import_options[];
bool ctl_run_user_import(struct ctl_call *call);
