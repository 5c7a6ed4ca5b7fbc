#include "adminsrv/ctl/help.h"

#include <stdio.h>

#include "adminsrv/ctl/arguments.h"
#include "adminsrv/ctl/commands/table.h"

static void print_options(const char *title, const struct ctl_option *option)
{
    if (option)
        printf("\n%s:\n", title);
    for (; option && option->usage; option++)
        printf("  %-22s %s\n", option->usage, option->help);
}

static void print_command_help(const struct ctl_command *command)
{
    printf("Usage: elxmqttctl %s%s%s [options]\n\n%s.\n", command->name,
           command->operands ? " " : "", command->operands ? command->operands : "",
           command->summary);
    print_options("Options", command->options);
    print_options("Options of every command", ctl_global_options);
    printf("\nExample:\n  elxmqttctl %s\n", command->example);
    for (const struct ctl_command *c = ctl_command_after(NULL); c; c = ctl_command_after(c)) {
        if (c != command && ctl_command_in_group(c, command->name))
            printf("\nSee also:\n  %-22s %s\n", c->name, c->summary);
    }
}

/* group is NULL for all commands. */
static void print_overview(const char *group)
{
    printf("Usage: elxmqttctl COMMAND [operands] [options]\n\n"
           "Manages the elxmqttbroker on this machine, through its ctl socket.\n\nCommands:\n");
    for (const struct ctl_command *c = ctl_command_after(NULL); c; c = ctl_command_after(c)) {
        if (!group || ctl_command_in_group(c, group))
            printf("  %-22s %s\n", c->name, c->summary);
    }
    print_options("Options of every command", ctl_global_options);
    printf("\nExamples:\n");
    for (const struct ctl_command *c = ctl_command_after(NULL); c; c = ctl_command_after(c)) {
        if (group ? ctl_command_in_group(c, group)
                  : strcmp(c->name, "users add") == 0 || strcmp(c->name, "events") == 0)
            printf("  elxmqttctl %s\n", c->example);
    }
    printf(
        "\nExit status: 0 done, 1 refused or failed, 2 bad usage, 3 the broker does not answer,\n"
        "4 the answer is no (explain, auth test).\n");
}

void ctl_print_help(const struct ctl_call *call)
{
    if (call->command)
        print_command_help(call->command);
    else
        print_overview(ctl_operand(call, 0));
}
