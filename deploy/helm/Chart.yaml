apiVersion: v2
name: elxmqttbroker
description: An MQTT broker with a dashboard and a REST API
type: application
version: 0.1.0
appVersion: "2.0.0"
