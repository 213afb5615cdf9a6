import base64
import http.server
import secrets
import threading
import zipfile
from functools import partial

import pytest

from slurmbed import Cluster, EngineError
from slurmbed.api.handle import Handle
from slurmbed.engine import discovery
from slurmbed.live import provision
from slurmbed.live.deployment import Deployment
from slurmbed_images.layers import tags

SPANK = """
#include <slurm/spank.h>
SPANK_PLUGIN(greet, 1)
int slurm_spank_task_init(spank_t spank, int argc, char **argv) {
    return spank_setenv(spank, "GREETING", argv[0], 1);
}
"""


def layer_tags(cluster):
    plan = Deployment.attach(cluster.name).plan
    return tags(provision.chain(plan, plan.spec.source))


def remove_own_layers(names):
    first = next(at for at, name in enumerate(names) if name.startswith("slurmbed-project"))
    for name in reversed(names[first:]):
        discovery.connect(None).api.remove_image(name)


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    """An index that asks for a password, with one package that no earlier build has cached."""
    name, password = f"p{secrets.token_hex(4)}", secrets.token_hex(8)
    folder = tmp_path_factory.mktemp("index")
    (folder / name).mkdir()
    with zipfile.ZipFile(folder / name / f"{name}-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("private_tool.py", "ANSWER = 42")
        info = f"{name}-1.dist-info"
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
    expected = "Basic " + base64.b64encode(f"me:{password}".encode()).decode()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] == expected:
                super().do_GET()
            else:
                self.send_error(401)

    with http.server.HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield name, password, f"http://me:{password}@127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def cluster(slurm, index, tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    (project / "greet.c").write_text(SPANK)
    (project / "big.log").write_text("left out")
    (project / ".git").mkdir()
    (project / ".gitignore").write_text(".env")
    (project / ".env").write_text("left out")
    (project / "private").write_text("mine")
    (project / "private").chmod(0o600)
    (project / "link").symlink_to("greet.c")
    cluster = Cluster(
        nodes=2,
        slurm=slurm,
        image={
            "pip": [index[0]],
            "copy": project,
            "exclude": ["*.log"],
            "run": ["gcc -shared -fPIC -o greet.so greet.c"],
        },
        files={"plugstack.conf": "required /project/greet.so hello\n"},
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PIP_INDEX_URL", index[2])
        patch.setenv("PIP_EXTRA_INDEX_URL", index[2])
        patch.setenv("no_proxy", "127.0.0.1")
        cluster.start()
    with cluster:
        names = layer_tags(cluster)
        yield cluster
    remove_own_layers(names)


def test_a_users_spank_plugin_is_compiled_and_loaded(cluster):
    assert cluster.run("srun -N2 printenv GREETING", check=True).stdout == "hello\nhello\n"


def test_the_project_is_on_every_host(cluster):
    for host in cluster.hosts:
        listed = cluster.run("ls -A /project; readlink /project/link", on=host, check=True)
        names = [".gitignore", "greet.c", "greet.so", "link", "private"]
        assert listed.stdout.split() == [*names, "greet.c"]


def test_a_private_file_can_be_read_by_the_first_user_alone(cluster):
    assert cluster.run("srun cat /project/private", check=True).stdout == "mine"
    assert "Permission denied" in cluster.run("cat /project/private", user="user2").stderr
    cluster.run("cat /project/greet.c", user="user2", check=True)


def test_pip_uses_the_users_index_and_keeps_no_password(cluster, index):
    program = "import private_tool; print(private_tool.ANSWER)"
    assert cluster.run(["srun", "python", "-c", program], check=True).stdout == "42\n"
    places = ["/etc", "/root", "/run", "/tmp", "/usr/local", "/var/cache", "/var/log"]
    assert cluster.run(["grep", "-rls", index[1], *places], user="root").stdout == ""
    api, image = discovery.connect(None).api, layer_tags(cluster)[-1]
    assert index[1] not in str([api.history(image), api.inspect_image(image)])


def test_hosts_still_resolve_no_outside_name(cluster):
    assert cluster.run("grep ^hosts: /etc/nsswitch.conf").stdout.split() == ["hosts:", "files"]


def test_a_failed_build_names_the_command_and_what_was_left_out(slurm, tmp_path):
    (tmp_path / ".gitignore").write_text("*.h")
    (tmp_path / "config.h").touch()
    image = {"copy": tmp_path, "run": ["true", "echo no compiler; exit 3"]}
    with pytest.raises(EngineError, match=r"(?s)status 3: echo.*\nno compiler") as failure:
        Cluster(slurm=slurm, image=image).start()
    assert f"left out:\n  {tmp_path}/config.h (git ignores it)" in str(failure.value)


def test_an_edit_rebuilds_only_the_layers_above_it(tmp_path):
    def names():
        return tags(
            provision.chain(
                Handle.of({"image": {"apt": ["jq"], "pip": ["six"], "copy": tmp_path}}).plan,
                "24.11",
            )
        )

    (tmp_path / "a.py").write_text("1")
    before = names()
    (tmp_path / "a.py").write_text("1")
    (tmp_path / "__pycache__").mkdir()
    assert names() == before
    (tmp_path / "a.py").write_text("2")
    changed = [name.partition(":")[0] for name in names() if name not in before]
    assert changed == ["slurmbed-project", "slurmbed-top"]
