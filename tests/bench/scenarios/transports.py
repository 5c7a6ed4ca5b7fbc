"""100 pairs at QoS 1 over TLS, over WebSocket, and in MQTT 5.0."""

from bench import Bench, Load


def run(bench: Bench) -> None:
    bench.compare("CPU per delivered message, µs", {
        "TLS": Load("pairs", "tls", qos=1),
        "WebSocket": Load("pairs", "ws", qos=1),
        "5.0 with properties": Load("pairs", qos=1, mqtt=5, properties=True),
    })
