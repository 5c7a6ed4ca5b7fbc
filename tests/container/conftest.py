import pytest


@pytest.fixture
def launch():
    """Starts a container, and shows its log if the test fails."""
    from podman import Container, run  # needs packages that only tests/container/run installs
    made = []

    def make(*arguments):
        made.append(Container(*arguments))
        made[-1].start()
        return made[-1]

    yield make
    for container in made:
        print(container.log())
        run("podman", "rm", "--force", "--time=0", "--volumes", container.name)
