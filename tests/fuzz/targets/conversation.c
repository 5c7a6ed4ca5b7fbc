/* Clients, a bridge's peer, the clock, the disk and the administrator, all at the core at once.
 * The input is a script (script.c). */
#include "tests/fuzz/world.h"

void fuzz_one(struct bytes input)
{
    world_start(BYTES(""));
    script_run(input);
    world_commit();
    assert_disk_is_whole(&world.rig);
    world_end();
}
