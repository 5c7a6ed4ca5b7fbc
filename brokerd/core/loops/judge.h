/* Decides what becomes of a message that has behaved like a loop in a test (see loops.h). */
#pragma once

#include "brokerd/core/loops/loops.h"
#include "brokerd/core/loops/state.h"

/* Any message passes while the suspect is under test. */
void bk_judge_observe(struct bk_suspect *suspect, const struct bk_pass *pass);
enum bk_loop_verdict bk_judge(struct bk_loops *loops, const struct bk_pass *pass,
                              struct bk_proof proof);
