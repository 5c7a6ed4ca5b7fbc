"""Work that threads share, done from many sides at once. Meant above all for ThreadSanitizer."""

from concurrent.futures import ThreadPoolExecutor

from harness import unique
from harness.ways import TLS_WAYS, EveryWayBroker

READS = ["stats", "stats/history", "clients", "events", "users", "tokens", "bans", "bridges",
         "settings", "settings/auth", "rules/rewrite", "profile", "export", "backup", "/metrics"]
ROUNDS = 4


def together(*jobs):
    """Each job runs on two threads, a few times."""
    def repeat(job):
        for _ in range(ROUNDS):
            job()

    with ThreadPoolExecutor(2 * len(jobs)) as pool:
        list(pool.map(repeat, 2 * jobs))


def test_requests_and_logins_beside_changes():
    with EveryWayBroker() as broker:
        token = broker.token()
        made = []

        def read():
            for path in READS:
                assert token.request("GET", path).status == 200, path

        def log_in_and_out():
            browser = broker.login()
            with browser.stream("events/stream"), browser.stream("watch", filter="#"):
                browser.post("publish", {"topic": "a", "payload": "b"})
            browser.post("logout")

        def add_and_use_a_user():
            made.append(user := broker.add_user())
            for way in TLS_WAYS:
                broker.enter(way, user=user).disconnect()

        def change_the_rest():
            token.patch("settings", {"broker": {"maxTopicAliases": len(made)},
                                     "alerts": {"delaySeconds": len(made)}})
            token.put("rules/autosubscribe", [{"filter": unique()}])
            token.delete(f"tokens/{token.post('tokens', {'name': unique()})['id']}")
            token.post("import", token.get("export"), dryRun=True)

        together(read, log_in_and_out, add_and_use_a_user, change_the_rest)
        assert {user["username"] for user in token.items("users")} == {
            user.username for user in made}
