import json
import random
import shlex
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slurmbed.base.waiting import NotYet, wait_for
from slurmbed.model.site import ranges, syntax
from slurmbed.model.site.notes import UnusableSite
from slurmbed.model.site.reader import read_site
from slurmbed.model.spec.nodes import count_hosts

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def parse(text):
    return [syntax.pairs(each, "f") for each in syntax.statements(text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A=1", [("A", "1", 1)]),
        ("\n\tkey = value  # why\r\n", [("key", "value", 2)]),
        ('A="x y" B=""', [("A", "x y", 1), ("B", "", 1)]),
        ("A=1 \\\n  B=2 \\ # more\r\n C=3", [("A", "1", 1), ("B", "2", 2), ("C", "3", 3)]),
        ("A=x,\\\ny", [("A", "x,y", 1)]),
        ("A=x\\#y\\\\\nB=2", [("A", "x#y\\", 1), ("B", "2", 2)]),
        ("# A=1 \\\nB=2", [("B", "2", 2)]),
        ("A=b=c,d=e", [("A", "b=c,d=e", 1)]),
        ("A=1 oops B=", [("A", "1", 1), ("", "", 1), ("", "", 1)]),
        ("A=1 \\", [("A", "1", 1)]),
    ],
)
def test_syntax(text, expected):
    assert [(p.key, p.value, p.line) for line in parse(text) for p in line] == expected


@seeded
@given(st.text(st.sampled_from('aB1=,# \t\r\n\\"[]-é\x0b\u00a0'), max_size=60))
def test_what_is_rendered_reads_back_the_same(text):
    lines = parse(text)
    again = parse(syntax.render(lines).decode())
    assert [[(p.key, p.value) for p in line] for line in again] == [
        [(p.key, p.value) for p in line] for line in lines
    ]


@seeded
@given(st.text(st.sampled_from("ab1 #\\=,"), max_size=20))
def test_any_value_can_be_written(value):
    ((pair,),) = parse(syntax.added("Key", value)[0].raw)
    assert pair.value == value


@seeded
@given(st.text(st.sampled_from("n0129[]-,"), max_size=14))
def test_a_range_is_never_larger_than_its_count(text):
    assert len(ranges.expand(text)) <= count_hosts(text)


def test_includes_keep_their_own_file_and_line(make_site):
    folder = make_site(
        "ClusterName=Big\nINCLUDE /opt/slurm/etc/conf.d/%c.conf\ninclude parts.conf # last",
        {"conf.d/big.conf": "\n\n\nNodeName=n1", "parts.conf": "PartitionName=p Nodes=n1"},
    )
    site = read_site(folder)
    places = [(line[0].file, line[0].line) for line in site.confs["slurm.conf"]]
    assert places == [("slurm.conf", 1), ("conf.d/big.conf", 3), ("parts.conf", 1)]
    assert site.folder.inside("/opt/slurm/etc/prolog.sh") == "prolog.sh"


BOMB = {f"{n}.conf": f"include {n + 1}.conf\n" * 9 for n in range(12)} | {"12.conf": "A=1"}


@pytest.mark.parametrize(
    ("conf", "files", "expected"),
    [
        ("A=1\ninclude a", {"a": "include slurm.conf"}, "a:1: include loop: slurm.conf -> a -> "),
        ("include a\ninclude /etc/slurm/b", {}, r"(?s):1: the included file a .*:2: .*slurm/b"),
        ("include ../site0/slurm.conf2", {}, "is not in the folder"),
        (b"A=1\n\x7fELF\0\0", {}, "slurm.conf:2: this is a binary file"),
        ("A=1".encode("utf-16"), {}, "UTF-16"),
        ("A=1\nNodeName=n[1-1000000000]", {}, "slurm.conf:2: the range .* more than 65536"),
        ("PartitionName=p Nodes=a[1-999]b[1-999]c[1-999]", {}, "more than 65536"),
        ("A=1", {"gres.conf": "Name=gpu File=/dev/x[0-" + "9" * 5000 + "]"}, "gres.conf:1: the"),
        ("NodeName=a[1-60000]\nNodeName=b[1-60000]", {}, ":2: the site has more than 65536 nodes"),
        ("PartitionName=p Nodes=a[1-60000]\n" * 50, {}, "names in all ranges"),
        ("include 0.conf", BOMB, "more than 1000 includes"),
        ("include 0", {str(n): f"include {n + 1}" for n in range(30)}, "nested more than 16"),
        (b"#" * (5 << 20), {}, "bytes of configuration"),
        (b"# Old Mac.\rA=1\r", {}, "end in CR alone"),
        ("# nothing", {}, "holds no settings"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_bad_input_is_refused_in_little_memory(make_site, conf, files, expected):
    folder = make_site(conf, files)
    tracemalloc.start()
    try:
        with pytest.raises(UnusableSite, match=expected):
            read_site(folder)
        assert tracemalloc.get_traced_memory()[1] < 30 << 20
    finally:
        tracemalloc.stop()


def test_the_command_exits_with_2_and_still_prints_json(make_site, cli, tmp_path):
    done = cli("rehearse", make_site("A=1\nInclude nodes.conf"), "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["ready"]) == (2, False)
    assert [(each["file"], each["line"]) for each in report["findings"]] == [("slurm.conf", 2)]
    done = cli("rehearse", tmp_path / "absent")
    assert done.returncode == 2 and "no such folder" in done.stderr


def random_site(rng):
    """Return nodes, node sets and partitions, spelt in all the ways that Slurm allows."""

    def line(*pairs):
        words = []
        for key, value in pairs:
            key = rng.choice([key, key.lower(), key.upper()])
            value = rng.choice([value, value, f'"{value}"'])
            words.append(f"{key}{rng.choice(['=', '=', ' = ', '= '])}{value}")
        text = words[0] + "".join(rng.choice([" ", "\t", " \\\n  "]) + word for word in words[1:])
        return text + rng.choice(["\n", "\r\n", "  # note\n"])

    forms = ["r{0}i[4-5]n[0-2]", "n{0}[08-11]", "x-{0}[1,3-4],y{0}", "z{0}a[1-2]b"]
    names = [rng.choice(forms).format(number) for number in range(1, 7)]
    # Slurm does not look up a cloud node's address.
    text = line(("NodeName", "DEFAULT"), ("State", "CLOUD"))
    for name in names:
        if rng.random() < 0.5:
            text += line(("NodeName", "default"), ("RealMemory", rng.randint(2, 99)))
        own = [("RealMemory", rng.randint(100, 999)), ("Feature", rng.choice(["a", "b,a", "c"]))]
        text += line(("NodeName", name), *rng.sample(own, rng.randint(0, 2)))
    text += line(("NodeName", "w[101-112]"), ("Features", "a"))
    text += line(("NodeSet", "s1"), ("Feature", "a")) + line(("NodeSet", "s2"), ("Nodes", names[0]))
    text += line(("PartitionName", "DEFAULT"), ("Nodes", names[1]))
    for number in range(5):
        some = ",".join(rng.sample([*names, "s1", "s2", "w1[02-10]"], 3))
        text += line(
            ("PartitionName", f"p{number}"),
            *rng.choice([[], [("Nodes", "ALL")], [("Nodes", some)], [("Nodes", some)]]),
        )
    return text


@pytest.mark.parametrize("seed", range(8))
def test_nodes_and_partitions_are_those_of_scontrol(slurm_cluster, make_site, seed):
    home = f"/home/user1/site{seed}"
    frame = (
        f"ClusterName=c\nSlurmctldHost=submit\nSlurmctldPort={7100 + seed}\nSlurmUser=user1\n"
        f"StateSaveLocation={home}\nSlurmctldPidFile={home}/pid\nInclude layout.conf\n"
    )
    folder = make_site(frame, {"layout.conf": random_site(random.Random(seed)).encode()})
    slurm_cluster.put(folder, home)

    def run(command):
        return slurm_cluster.run(command, env={"SLURM_CONF": f"{home}/slurm.conf"}, check=True)

    def show(kind):
        return json.loads(run(f"scontrol --all show {kind} --json").stdout)[kind]

    def answers():
        return None if "UP" in run("scontrol ping || :").stdout else NotYet("no answer")

    run("/usr/sbin/slurmctld >/dev/null 2>&1")
    try:
        wait_for("the second slurmctld", answers, 120)
        nodes, partitions = show("nodes"), show("partitions")
    finally:
        run(f"kill -KILL $(cat {shlex.quote(home)}/pid)")

    layout = read_site(folder).layout
    ours = {n: (r.number("realmemory", 1), r.items("features")) for n, r in layout.nodes.items()}
    assert ours == {node["name"]: (node["real_memory"], node["features"]) for node in nodes}
    assert list(layout.partitions) == sorted(each["name"] for each in partitions)
    for name, members in layout.members.items():
        assert set(members) == {node["name"] for node in nodes if name in node["partitions"]}
