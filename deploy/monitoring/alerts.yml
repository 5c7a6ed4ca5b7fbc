# Prometheus alerting rules for elxmqttbroker. They do not depend on the name of the scrape job.
groups:
  - name: elxmqttbroker
    rules:
      - alert: ElxmqttUnreachable
        expr: up == 0 and on (job, instance) last_over_time(elxmqtt_up[1d])
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped: it is down, or refuses the token."

      - alert: ElxmqttAbsent
        expr: absent(elxmqtt_up)
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: No broker is being scraped.

      - alert: ElxmqttBrokerDown
        expr: elxmqtt_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "brokerd on {{ $labels.instance }} does not answer."

      - alert: ElxmqttStoreFailing
        expr: elxmqtt_problems{kind=~"store_failing|store_corrupt"} > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot rely on its database ({{ $labels.kind }})."

      - alert: ElxmqttAcknowledgedMessagesLost
        expr: elxmqtt_problems{kind="messages_lost"} > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} lost acknowledged messages; its Usage page says whose."

      - alert: ElxmqttBridgeDown
        expr: elxmqtt_bridge_up == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The bridge {{ $labels.bridge }} of {{ $labels.instance }} is not connected."

      # Every node of a cluster reports one that is missing, so this fires once for them all.
      - alert: ElxmqttNodeMissing
        expr: max by (job) (elxmqtt_problems{kind="node_missing"}) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Nodes missing from the cluster {{ $labels.job }}: {{ $value }}."

      - alert: ElxmqttNodeUnavailable
        expr: elxmqtt_problems{kind="node_unavailable"} > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot serve; `elxmqttctl cluster` there says why."

      # Every kind that has no rule above, so also those of later versions.
      - alert: ElxmqttProblem
        expr: elxmqtt_problems{kind!~"broker_down|store_failing|store_corrupt|messages_lost|bridge_down|node_missing|node_unavailable"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has the problem {{ $labels.kind }}; its overview says more."

      - alert: ElxmqttLimitReached
        expr: increase(elxmqtt_drops_total{reason=~".+_full|session_evicted"}[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} loses or refuses messages at a limit ({{ $labels.reason }})."

      - alert: ElxmqttBacklogGrowing
        expr: elxmqtt_queued_messages > 10000 and deriv(elxmqtt_queued_messages[15m]) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "The queues of {{ $labels.instance }} have been growing for half an hour."

      - alert: ElxmqttRestarting
        expr: resets(elxmqtt_uptime_seconds[30m]) > 2
        labels: { severity: warning }
        annotations:
          summary: "brokerd on {{ $labels.instance }} has restarted {{ $value }} times in half an hour."
