# Three nodes, their NATS servers and HAProxy. Set ADMIN_PASSWORD, SENSOR_PASSWORD and NATS_PASSWORD
# (from `openssl rand -hex 24`), in the environment or in .env beside this file. Then:
#
#   docker compose -f deploy/container/cluster/compose.yaml up -d
name: elxmqtt-cluster

x-locked: &locked
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-node: &node
  <<: *locked
  build:
    context: ../../..
    dockerfile: deploy/container/Containerfile
  stop_grace_period: 70s

x-node-environment: &node-environment
  ELXMQTT_AUTH_PASSWORD: ${ADMIN_PASSWORD:?choose the password of the dashboard}
  ELXMQTT_CLUSTER_CREDENTIALS: mqtt:${NATS_PASSWORD:?make one with openssl rand -hex 24}
  ELXMQTT_MQTT_PROXY_PROTOCOL_FROM: 172.28.83.10
  ELXMQTT_PROVISION: /etc/elxmqttbroker/provision
  SENSOR_PASSWORD: ${SENSOR_PASSWORD:?choose the password of sensor-42}

x-nats: &nats
  <<: *locked
  image: docker.io/library/nats:2.10-alpine
  command: [nats-server, -c, /etc/nats/nats.conf]
  stop_signal: SIGINT
  networks: [nats]

# NATS parses a variable as part of its file, hence the inner quotes.
x-nats-environment: &nats-environment
  NATS_PASSWORD: "'${NATS_PASSWORD}'"
  NATS_ROUTES: >-
    ['nats://route:${NATS_PASSWORD}@nats1:6222',
    'nats://route:${NATS_PASSWORD}@nats2:6222',
    'nats://route:${NATS_PASSWORD}@nats3:6222']

services:
  haproxy:
    <<: *locked
    image: docker.io/library/haproxy:lts-alpine
    ports: ["1883:1883", "8883:8883"]
    volumes: ["./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    networks: { mqtt: { ipv4_address: 172.28.83.10 } }
    stop_signal: SIGTERM

  node1:
    <<: *node
    depends_on: [nats1]
    environment:
      <<: *node-environment
      ELXMQTT_CLUSTER_NODE: node1
      ELXMQTT_CLUSTER_URL: nats://nats1:4222
    ports: ["127.0.0.1:8567:8567"]
    volumes: ["node1:/data", "../provision:/etc/elxmqttbroker/provision:ro"]
    networks: { mqtt: { ipv4_address: 172.28.83.11 }, nats: {} }

  node2:
    <<: *node
    depends_on: [nats2]
    environment:
      <<: *node-environment
      ELXMQTT_CLUSTER_NODE: node2
      ELXMQTT_CLUSTER_URL: nats://nats2:4222
    ports: ["127.0.0.1:8568:8567"]
    volumes: ["node2:/data", "../provision:/etc/elxmqttbroker/provision:ro"]
    networks: { mqtt: { ipv4_address: 172.28.83.12 }, nats: {} }

  node3:
    <<: *node
    depends_on: [nats3]
    environment:
      <<: *node-environment
      ELXMQTT_CLUSTER_NODE: node3
      ELXMQTT_CLUSTER_URL: nats://nats3:4222
    ports: ["127.0.0.1:8569:8567"]
    volumes: ["node3:/data", "../provision:/etc/elxmqttbroker/provision:ro"]
    networks: { mqtt: { ipv4_address: 172.28.83.13 }, nats: {} }

  nats1:
    <<: *nats
    environment: { <<: *nats-environment, NATS_NAME: nats1 }
    volumes: ["nats1:/data", "./nats.conf:/etc/nats/nats.conf:ro"]

  nats2:
    <<: *nats
    environment: { <<: *nats-environment, NATS_NAME: nats2 }
    volumes: ["nats2:/data", "./nats.conf:/etc/nats/nats.conf:ro"]

  nats3:
    <<: *nats
    environment: { <<: *nats-environment, NATS_NAME: nats3 }
    volumes: ["nats3:/data", "./nats.conf:/etc/nats/nats.conf:ro"]

networks:
  # The nodes trust PROXY headers from one address, so the addresses are fixed.
  mqtt: { ipam: { config: [{ subnet: 172.28.83.0/24 }] } }
  nats: { internal: true }

volumes: { node1: {}, node2: {}, node3: {}, nats1: {}, nats2: {}, nats3: {} }
