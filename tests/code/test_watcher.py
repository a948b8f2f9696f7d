import sys
from pathlib import Path

import pytest

from grantline.connectors.code.watcher import Watcher


@pytest.mark.skipif(sys.platform != "linux", reason="other systems look at every file")
@pytest.mark.parametrize(
    ("place", "is_watched"), [("", False), ("/my\\040files", False), ("/my\\040files/inner", False), ("/my", True)]
)
def test_a_folder_on_or_around_a_network_mount_is_not_left_to_events(tmp_path, monkeypatch, place, is_watched):
    (root := tmp_path / "my files").mkdir()
    mounts = f"/dev/sda / ext4 rw 0 0\nserver:/share {tmp_path}{place} nfs4 rw 0 0\n"
    monkeypatch.setattr(Path, "read_bytes", lambda path: mounts.encode())
    watcher = Watcher()
    assert watcher.changed_files(str(root)) is None
    watcher.watch("")
    (root / "a").touch()
    assert watcher.changed_files(str(root)) == ({"a"} if is_watched else None)
    watcher.close()
