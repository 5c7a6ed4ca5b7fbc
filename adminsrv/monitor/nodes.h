/* The problems of a cluster, as this node sees them. */
#pragma once

#include <stdint.h>

struct adm_problems;
struct json_object;

/* cluster is the reply of GET cluster. */
void adm_nodes_check(struct adm_problems *problems, struct json_object *cluster, int64_t now_ms);
