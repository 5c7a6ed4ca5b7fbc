/* The launcher: runs brokerd and adminsrv, restarts one that dies, and stops both together. */
#pragma once

/* Returns the exit status. */
int launcher_main(int argc, char **argv);
