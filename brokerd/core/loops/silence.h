/* The test by silence (see loops.h). */
#pragma once

#include "brokerd/core/loops/state.h"

/* Begins the test, if the message is a suspect. run and slow may be NULL. */
void bk_silence_consider(struct bk_loops *loops, const struct bk_pass *pass, struct bk_run *run,
                         const struct bk_lap *slow);
/* The suspect has come again. */
struct bk_proof bk_silence_test(struct bk_loops *loops, const struct bk_plan *plan);
/* Whether more has come during the hold of a slow lap than can have been on its way. */
bool bk_silence_overflows(const struct bk_loops *loops);
/* Ends the test. */
void bk_silence_acquit(struct bk_loops *loops);
/* due_ms has come. */
void bk_silence_run_timer(struct bk_loops *loops);
