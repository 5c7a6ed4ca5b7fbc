"""Mixed traffic for a long time on two bridged brokers, of which one is killed again and again."""
