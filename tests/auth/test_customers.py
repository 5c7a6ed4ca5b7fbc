"""A seeded property: whatever they are called, no customer reads, writes or locks out another."""

import random
from contextlib import suppress
from dataclasses import dataclass

import jwt
import pytest

from harness import Client, Refused, User, rule

SECRET = "a-secret-of-at-least-thirty-two-bytes"
PLAIN = ["acme", "acme-eu", "acme-eu-1", "acm", "Acme", "acme-", "-", "*", "acme*", "$u",
         "${tenant}", "..", "t", "工場", "a b"]
ODD = ["#", "+", "acme/eu", "acme/#", "/", "$SYS", "$share", "$delayed", None]
NAMES = ["meter", "#", "+", "a/b", "$SYS", "*", "acme", "acme-1", "${tenant}", "$c"]
RULES = [rule("t/${tenant}/#"), rule("t/${tenant}/$u/#", "write"), rule("t/${tenant}/+", "read"),
         rule("t/${tenant}/$c"), rule("t/${TENANT}/${site}/#"), rule("${tenant}/own"),
         rule("x-${tenant}/+/y"), rule("t/${tenant}/keys", allow=False),
         rule("t/${missing}/keys", allow=False), rule("${missing}/#"),
         rule("$share/${tenant}/#", "read"), rule("$share/pool/#", "read", False)]
FILTERS = ["#", "+/#", "t/#", "t/+/+", "+/own", "+/+/y", "$share/pool/#", "$share/acme/t/#"]


@dataclass
class Device:
    tenant: str
    user: User
    client: Client = None


def topics_of(tenant, name):
    places = [f"t/{tenant}/{name}", f"t/{tenant}/keys", f"t/{tenant}/north/1", f"{tenant}/own",
              f"x-{tenant}/1/y"]
    return [topic for topic in places if not set(topic) & set("+#") and "$delayed" not in topic]


def customer_in(topic):
    levels = topic.split("/")
    return levels[1] if levels[0] == "t" and len(levels) > 2 else levels[0].removeprefix("x-")


def owner_of(client_id, tenants):
    return max((t for t in tenants if t and client_id.startswith(f"{t}-")), key=len, default=None)


def try_connect(broker, device, client_id, **options):
    with suppress(Refused):
        return broker.connect(client_id, user=device.user, **options)


def built_in(broker, users):
    return [User(made["username"], made["generatedPassword"])
            for made in broker.api.post("users", users)]


def with_tokens(broker, users):
    def token(user):
        attributes = {name: value for name, value in user["attributes"].items() if value}
        return jwt.encode({"sub": user["username"], "groups": user["groups"], **attributes}, SECRET)

    broker.api.put("settings/auth", {"backend": "chain", "chain": ["builtin", "jwt"], "jwt": {
        "algorithm": "HS256", "secret": SECRET, "groupsClaim": "groups",
        "attributeClaims": {"tenant": "tenant", "site": "site"}}})
    return [User(user["username"], token(user)) for user in users]


@pytest.mark.parametrize("seed, enrol", list(enumerate([built_in] * 3 + [with_tokens])))
def test_no_customer_reads_writes_or_locks_out_another(broker, seed, enrol):
    chance = random.Random(seed)
    groups = [f"g{n}" for n in range(5)]
    broker.api.post("groups", {"name": "all", "clientIds": ["${tenant}-*"],
                               "acl": [rule("t/${tenant}/north/#")]})
    for name in groups:
        broker.api.post("groups", {"name": name, "acl": chance.sample(RULES, 4)})
    tenants = PLAIN + ODD
    users = [{"username": chance.choice(NAMES) + str(n), "generatePassword": True,
              "groups": [*chance.sample(groups, 2), "all"], "acl": chance.sample(RULES, 1),
              "attributes": {"tenant": tenant, "site": chance.choice(["north", "#", None])}}
             for n, tenant in enumerate(tenants * 2)]
    devices = [Device(asked["attributes"]["tenant"], user)
               for asked, user in zip(users, enrol(broker, users))]
    unconfined = Device("none of them", broker.add_user())

    def intruders_admitted():
        admitted = []
        for _ in range(100):
            intruder = chance.choice([*devices, *[unconfined] * 5])
            tenant = chance.choice(tenants)
            client_id = f"{tenant}-{chance.randrange(2)}"
            is_free_to_use = intruder is unconfined and tenant is None
            if (owner_of(client_id, tenants) != intruder.tenant and not is_free_to_use
                    and try_connect(broker, intruder, client_id, persistent=True)):
                admitted.append(client_id)
        return admitted

    # The ids of a token's user are known only once it has come.
    assert bool(intruders_admitted()) == (enrol is with_tokens)
    for n, device in enumerate(devices):
        device.client = try_connect(broker, device, f"{device.tenant}-{n // len(tenants)}")
        assert bool(device.client) == (device.tenant is not None), device
    assert intruders_admitted() == []
    online = [device for device in devices if device.client]
    for device in online:
        for topic_filter in ["#", *chance.sample(FILTERS, 3)]:
            device.client.subscribe(topic_filter, qos=1)

    written = read = 0
    for _ in range(3):
        for device in online:
            for tenant in device.tenant, chance.choice(tenants), chance.choice(PLAIN):
                topics = topics_of(tenant, device.user.username)
                for topic in chance.sample(topics, min(2, len(topics))):
                    if device.client.publish(topic, device.tenant, qos=1) < 0x80:
                        assert customer_in(topic) == device.tenant, (device, topic)
                        written += 1
        for device in online:
            for message in device.client.drain():
                assert message.payload.decode() == device.tenant, (device, message)
                read += 1
        broker.api.patch(f"groups/{chance.choice(groups)}", {"acl": chance.sample(RULES, 5)})
    assert written > 50 and read > 50
