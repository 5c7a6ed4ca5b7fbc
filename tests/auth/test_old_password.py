"""keepOldPasswordSeconds: two passwords for a while, and no disconnection."""

import pytest
from logins import BAD_CREDENTIALS, why_refused

from harness import User, wait_until

WRONG = (BAD_CREDENTIALS, "wrong_password")


@pytest.fixture
def broker(module_broker):
    return module_broker


def change(broker, user, **fields):
    reply = broker.api.patch(f"users/{user.username}", fields)
    return User(user.username, fields.get("password") or reply.get("generatedPassword"))


def test_both_work_until_the_time_is_over_and_the_connection_stays(broker):
    first = broker.add_user()
    client = broker.connect(user=first)
    second = change(broker, first, generatePassword=True, keepOldPasswordSeconds=600)
    for user in first, second:
        broker.connect(user=user)
    assert why_refused(broker, user=User(first.username, "neither")) == WRONG

    third = change(broker, second, generatePassword=True, keepOldPasswordSeconds=1)
    path = f"users/{first.username}"
    wait_until(lambda: "oldPasswordUntil" not in broker.api.get(path), "the time to be over")
    assert [why_refused(broker, user=user) for user in (first, second)] == [WRONG, WRONG]
    broker.connect(user=third)
    client.ping()


def test_chosen_passwords_outlast_a_retry_and_a_restart(broker):
    old = change(broker, broker.add_user(), password="the-old-one")
    for _ in "first", "retry":
        new = change(broker, old, password="the-new-one", keepOldPasswordSeconds=600)
    shown = broker.api.get(f"users/{old.username}")
    assert broker.api.patch(f"users/{old.username}", shown) == shown and "Hash" not in str(shown)
    broker.restart("brokerd")
    client = broker.connect(user=old)
    broker.connect(user=new)

    change(broker, new, keepOldPasswordSeconds=0)
    client.expect_closed()
    assert why_refused(broker, user=old) == WRONG


@pytest.mark.parametrize("how", ["patch", "csv"])
def test_an_ordinary_change_ends_both(broker, how):
    old = broker.add_user()
    new = change(broker, old, generatePassword=True, keepOldPasswordSeconds=600)
    client = broker.connect(user=old)
    if how == "patch":
        change(broker, new, generatePassword=True)
    else:
        broker.api.post("import/users", f"username,noPassword\n{new.username},yes".encode())
    client.expect_closed()
    assert [why_refused(broker, user=user) for user in (old, new)] == [WRONG, WRONG]


def test_it_spares_no_other_change_and_needs_a_password(broker):
    user = broker.add_user()
    client = broker.connect(user=user)
    reply = broker.api.request("PATCH", f"users/{user.username}", {"keepOldPasswordSeconds": 9})
    assert reply.status == 400
    change(broker, user, generatePassword=True, keepOldPasswordSeconds=600, acl=[])
    client.expect_closed()
