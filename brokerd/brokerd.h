#pragma once

/* Runs brokerd until it is told to stop; returns its exit status. */
int bk_main(int argc, char **argv);
