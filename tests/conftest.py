import pytest
from toy_task import toy  # noqa: F401


@pytest.fixture(scope="session")
def server_url():
    """A real server with default settings, on a free port of loopback."""
    from serving import threaded_server

    with threaded_server() as url:
        yield url
