import pytest

from grantline.connectors.code import watcher
from grantline.connectors.docs.folder import listing


@pytest.fixture(params=["by events", "as on a network mount"])
def either_way(request, monkeypatch):
    """Each must follow changes without the other."""
    if request.param == "by events":
        monkeypatch.setattr(watcher, "_TRUSTED_SECONDS", 1e9)
        monkeypatch.setattr(listing, "_REST_PER_WALK", 1e9)
    else:
        monkeypatch.setattr(watcher, "_LOCAL", set())
        monkeypatch.setattr(watcher.Watcher, "watch", lambda self, folder: None)
