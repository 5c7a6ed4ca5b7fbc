"""Changes and reads through the REST API, and holds the broker to each answer."""

from collections import deque
from typing import Any, Callable, Optional
from urllib.parse import quote

from harness import DAEMONS, V5, Refused, RestError, User

from .role import Errands
from .site import Site
from .visitors import expect_end

ADMINISTRATIVE_ACTION, QUOTA_EXCEEDED = 0x98, 0x97
USERS_KEPT = 5
BRIDGE = "peer"
PAGES = ["stats", "stats/history", "clients", "subscriptions", "retained", "topics", "delayed",
         "events", "users", "bridges", "sinks", "usage", "settings", "export", "/metrics",
         "/"]


class Administrator(Errands):
    PAUSE_S = 0.5
    NEEDS = DAEMONS

    def __init__(self, site: Site, name: str) -> None:
        super().__init__(site, name)
        self.api = site.token()
        self.users: deque[User] = deque(site.add_user() for _ in range(USERS_KEPT))

    def errands(self) -> list[Callable[[], None]]:
        return [self.users_replaced, self.bans, self.kicks, self.tokens, self.rule_changes,
                self.setting_changes, self.bridge_edits, self.watches, self.dashboard_visits,
                *[self.devices_forgotten] * self.site.plan.judges_flatness]

    def _refusal(self, client_id: str, **options: Any) -> Optional[int]:
        try:
            self.enter(client_id, V5, **options).close()
        except Refused as refusal:
            return refusal.code
        return None

    def users_replaced(self) -> None:
        """A user is tried several changes, and perhaps a kill, after it was made."""
        self.users.append(self.site.add_user(self.fresh_name()))
        oldest = self.users.popleft()
        with self.enter(self.fresh_name(), user=oldest, persistent=True) as client:
            self.api.delete(f"users/{oldest.username}")
            client.expect_closed()
        assert self._refusal(self.fresh_name(), user=oldest), "a deleted user got in"

    def bans(self) -> None:
        name = self.fresh_name()
        ban = self.api.post("bans", {"kind": "clientId", "value": name})
        assert self._refusal(name), "a banned client got in"
        self.api.delete(f"bans/{ban['id']}")
        assert not self._refusal(name), "a lifted ban still holds"

    def kicks(self) -> None:
        name = self.fresh_name()
        with self.enter(name, V5, session_expiry=60) as client:
            self.api.delete(f"clients/{name}", session=True)
            expect_end(client, ADMINISTRATIVE_ACTION)

    def tokens(self) -> None:
        made = self.api.post("tokens", {"name": self.fresh_name()})
        holder = self.site.web({"Authorization": f"Bearer {made['token']}"})
        holder.get("stats")
        self.api.delete(f"tokens/{made['id']}")
        assert holder.request("GET", "stats").status == 401, "a deleted token still works"

    def rule_changes(self) -> None:
        name = self.fresh_name()
        self.api.put("rules/rewrite", [{"action": "publish", "filter": "old/#",
                                        "regex": "^old/(.+)$", "destination": f"{name}/$1"}])
        self.api.put("rules/limits", [{"filter": f"{name}/#", "messagesPerSecond": 0.01,
                                       "burst": 1}])
        with self.enter(name, V5) as client:
            client.subscribe(f"{name}/#")
            codes = [client.publish("old/a", qos=1) for _ in range(2)]
            assert (codes, client.message().topic) == ([0, QUOTA_EXCEEDED], f"{name}/a")

    def setting_changes(self) -> None:
        aliases = self.dice.randint(1, 1000)
        self.site.set(maxTopicAliases=aliases, durability=self.dice.choice(["crash", "power"]))
        with self.enter(self.fresh_name(), V5) as client:
            assert client.connack.properties["topic_alias_maximum"] == aliases

    def bridge_edits(self) -> None:
        """Each makes the bridge connect again, with messages on their way."""
        self.api.patch(f"bridges/{BRIDGE}", {"keepAlive": self.dice.randint(60, 600)})

    def watches(self) -> None:
        name = self.fresh_name()
        with self.api.stream("watch", filter=name) as watch, self.api.stream("events/stream"):
            self.api.post("publish", {"topic": name, "payload": name})
            for _, message in watch:
                assert message["payload"] == name
                return
        raise ConnectionError("the watch ended")

    def devices_forgotten(self) -> None:
        """Or the list of those that are offline would rightly grow for hours."""
        for device in self.api.items("presence", online=False):
            reply = self.api.request("DELETE", f"presence/{quote(device['clientId'], safe='')}")
            if reply.status >= 500:  # it may be back, or have been listed twice
                raise RestError("DELETE presence", reply)

    def dashboard_visits(self) -> None:
        browser = self.site.login()
        for page in self.dice.sample(PAGES, 5):
            reply = browser.request("GET", page)
            if reply.status != 200:
                raise RestError(page, reply)
        browser.post("logout")
