# Set ADMIN_PASSWORD and SENSOR_PASSWORD, in the environment or in .env beside this file. Then:
#
#   docker compose -f deploy/container/compose.yaml up -d
services:
  broker:
    image: elxmqttbroker
    build:
      context: ../..
      dockerfile: deploy/container/Containerfile
    restart: unless-stopped
    environment:
      ELXMQTT_AUTH_PASSWORD: ${ADMIN_PASSWORD:?choose the password of the dashboard}
      ELXMQTT_PROVISION: /etc/elxmqttbroker/provision
      SENSOR_PASSWORD: ${SENSOR_PASSWORD:?choose the password of sensor-42}
    ports:
      - "1883:1883"
      - "8883:8883"
      - "127.0.0.1:8567:8567"
    volumes:
      - data:/data
      - ./provision:/etc/elxmqttbroker/provision:ro
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 70s

volumes:
  data:
