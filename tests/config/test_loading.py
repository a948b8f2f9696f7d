import pytest

from grantline import ConfigError
from grantline.config.loading import ConfigFiles
from grantline.config.locating import state_folder
from grantline.gateway.assembly import Assembly
from grantline.gateway.registry import load_config

CLEAN = """\
project = "商店"

[resources."仓库"]
kind = "git"
path = "my repo"
access = "both"
allow = ["read"]
timeout = 90
"""


def load(project, content):
    project.config.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Assembly(load_config(ConfigFiles.read(project.config))).config


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace('"git"', '"Git"').replace("both", "BOTH").replace("read", "Read"),
        CLEAN.replace("90", '"1.5m"').replace('"my repo"', '"./my repo/"'),
    ],
)
def test_a_file_as_people_save_it_loads_as_a_clean_one(project, saved):
    assert load(project, saved).resources == load(project, CLEAN).resources
    assert load(project, saved).resources["仓库"].path == project.folder / "my repo"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (CLEAN.replace("access", "acess"), "resources.仓库.acess: unknown key. Did you mean `access`?"),
        (CLEAN + "read_only = true", "resources.仓库.read_only: unknown key."),
        (CLEAN.replace('"git"', '"gti"'), "resources.仓库.kind: 'gti' is not a kind of resource. Did you mean `git`?"),
        (CLEAN.replace('["read"]', '"read"'), "resources.仓库.allow: must be a list"),
        (
            CLEAN.replace('"read"', '"reed"'),
            'resources.仓库.allow[0]: \'reed\' is not one of "read", "write", "delete"',
        ),
        (CLEAN.replace('path = "my repo"', ""), "resources.仓库.path: is missing"),
        (CLEAN.replace("90", '"soon"'), "resources.仓库.timeout: 'soon' is not a duration"),
        (CLEAN.replace("my repo", "a\\u0000"), "resources.仓库.path: must be text"),
        (CLEAN + 'costs = { "*" = inf }', "resources.仓库.costs.*: must be a number"),
        (CLEAN + '[[rules]]\neffect = "draft_only"\nresources = ["仓库"]', "only a write can be held"),
        (CLEAN + "max_concurrent = 0", "resources.仓库.max_concurrent: must be a whole number"),
        (CLEAN + "shared_credential = true", "resources.仓库.scopes: a shared credential must name"),
        (
            CLEAN + 'callback = { secret = "hunter2" }',
            "resources.仓库.callback.secret: must say where the value is kept",
        ),
        (CLEAN + '[users.dev1]\nroles = ["none"]', "users.dev1.roles: `none` is not defined"),
        (CLEAN + "[users.Owner]", "`owner` is the local owner"),
        (CLEAN + '[roles.a]\nresources = ["*"]\nhide = ["athor"]', "roles.a.hide: `athor` matches nothing. Did you"),
        (
            CLEAN + '[identity]\nissuer = "http://login.example"\naudience = "a"',
            "identity.issuer: must begin with https",
        ),
        (CLEAN.replace("[resources", "[resource"), "resource: unknown key. Did you mean `resources`?"),
        (CLEAN + "path = 1", "is not valid TOML"),
        ("a = " + "[" * 5000, "is not valid TOML"),
        ("", "project: is missing"),
        (CLEAN.encode("gbk"), "Save it as UTF-8"),
        (CLEAN.encode("utf-16"), "Save it as UTF-8"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and "\n" not in value else "",
)
def test_a_mistake_is_reported_with_its_key_and_the_mend(project, content, said):
    with pytest.raises(ConfigError) as mistake:
        load(project, content)

    assert said in str(mistake.value)
    assert str(project.config) in str(mistake.value)
    assert "hunter2" not in str(mistake.value)


@pytest.mark.parametrize(("lock", "said"), [("<<<<<<< HEAD", "is damaged"), ('{"format": 99}', "newer Grantline")])
def test_a_lock_that_cannot_be_read_says_so(project, lock, said):
    project.config.with_suffix(".lock").write_text(lock)
    with pytest.raises(ConfigError, match=said):
        load(project, CLEAN)


def test_each_configurations_real_path_has_its_own_state(project, tmp_path, monkeypatch):
    monkeypatch.delenv("GRANTLINE_STATE_DIR")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "states"))
    project.configure("")
    (tmp_path / "link").symlink_to(project.folder)
    (tmp_path / "grantline.toml").touch()

    own, linked, other = (
        state_folder(ConfigFiles.read(folder / "grantline.toml").path)
        for folder in (project.folder, tmp_path / "link", tmp_path)
    )

    assert own == linked != other
    assert own.parent == tmp_path / "states" / "grantline"


@pytest.mark.parametrize("zone", ["", "Shanghai", "../UTC", "Asia"])
@pytest.mark.parametrize(
    "table",
    ['kind = "logfiles"\npath = "."', 'kind = "zentao"\nurl = "https://zentao.example"\ncredential.env = "ZENTAO"'],
)
def test_every_kind_reads_a_timezone_alike(project, table, zone):
    assert load(project, f'{CLEAN}[resources.a]\n{table}\ntimezone = "Asia/Shanghai"').resources["a"].timezone
    with pytest.raises(ConfigError, match=r'resources\.a\.timezone: must be a name such as "UTC"'):
        load(project, f'{CLEAN}[resources.a]\n{table}\ntimezone = "{zone}"')
