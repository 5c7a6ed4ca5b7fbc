/* The broker's figures as retained messages under $SYS/broker/, with Mosquitto's names and forms.
 */
#pragma once

struct bk_broker;
struct bk_sys;

/* Publishes all of them when the loop starts, and every ten seconds those that have changed. */
struct bk_sys *bk_sys_open(struct bk_broker *broker);
void bk_sys_close(struct bk_sys *sys);
