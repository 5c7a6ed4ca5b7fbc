/* The loads. Each fills in run->result, or fails the run. */
#pragma once

#include "tests/bench/src/run.h"

/* flow.c: a stream of messages. */
void load_pairs(struct run *run);
void load_tree(struct run *run);
void load_fanout(struct run *run);
void load_fanin(struct run *run);
void load_shared(struct run *run);

/* retained.c */
void load_retained(struct run *run);

/* backlog.c */
void load_fill(struct run *run);
void load_drain(struct run *run);

/* connections.c */
void load_idle(struct run *run);
void load_storm(struct run *run);
