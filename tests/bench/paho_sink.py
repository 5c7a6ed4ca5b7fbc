"""What a sink replaces: a Paho script that filters readings into PostgreSQL, in batches.

Arguments: the broker's port, the DSN, and how many messages to read.
"""

import json
import sys
from typing import Any

import paho.mqtt.client as mqtt
import psycopg2
from psycopg2.extras import execute_values

BATCH = 500


def main(port: str, dsn: str, count: str) -> None:
    database = psycopg2.connect(dsn)
    rows: list[tuple[Any, ...]] = []
    left = int(count)

    def on_message(client: mqtt.Client, _: object, message: mqtt.MQTTMessage) -> None:
        nonlocal left
        left -= 1
        reading = json.loads(message.payload)
        if reading["temp"] > 30:
            rows.append((message.topic, reading["temp"], reading["humidity"]))
        if len(rows) == BATCH or not left:
            with database, database.cursor() as cursor:
                execute_values(cursor, "INSERT INTO readings (topic, temp, humidity) VALUES %s",
                               rows, page_size=BATCH)
            rows.clear()
        if not left:
            print("done", flush=True)

    client = mqtt.Client("script", clean_session=False)
    client.on_message = on_message
    client.on_subscribe = lambda *_: print("subscribed", flush=True)
    client.connect("127.0.0.1", int(port))
    client.subscribe("room/+", qos=1)
    client.loop_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
