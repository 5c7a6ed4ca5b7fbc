/* The control plane as a library: the dashboard, the REST interface and the ctl socket. */
#pragma once

/* Serves until told to stop, and returns the process's exit status. */
int adm_main(int argc, char **argv);
