#include <stdio.h>
#include <stdlib.h>

#include "adminsrv/ctl/arguments.h"
#include "adminsrv/ctl/base/print.h"
#include "adminsrv/ctl/help.h"
#include "adminsrv/ctl/rest/request.h"
#include "common/base/mem.h"

static bool run(struct ctl_call *call, int argc, char **argv)
{
    if (!ctl_parse_arguments(call, argc, argv))
        return false;
    if (ctl_given(call, "help"))
        ctl_print_help(call);
    else if (ctl_given(call, "version"))
        printf("elxmqttctl %s\n", ELX_VERSION);
    else if (!call->command->run(call))
        return false;
    return (fflush(stdout) == 0 && !ferror(stdout)) || ctl_fail(call, "cannot write the output");
}

static void report(const struct ctl_call *call)
{
    ctl_warn("%s", call->fault.message);
    if (call->exit == CTL_EXIT_USAGE) {
        (void)fprintf(stderr, "Try: elxmqttctl %s%s--help\n",
                      call->command ? call->command->name : "", call->command ? " " : "");
    }
}

int main(int argc, char **argv)
{
    struct ctl_call call = {
        .operands = mem_zalloc(((size_t)argc + 1) * sizeof(char *)),
        .options = json_object_new_object(),
        .fields = json_object_new_object(),
    };
    if (!run(&call, argc, argv)) {
        report(&call);
        if (call.exit == CTL_EXIT_DONE)
            call.exit = CTL_EXIT_FAILED;
    }
    ctl_disconnect(&call);
    json_object_put(call.fields);
    json_object_put(call.options);
    free(call.operands);
    return (int)call.exit;
}
