import pytest

from slurmbed import Cluster, EngineError

# Packs installed files up again, with one message of slurmctld changed.
REPACK = r"""
name=$1; shift
mkdir -p $name/DEBIAN debs
dpkg -L "$@" | while read -r path; do
    if [[ -f $path || -L $path ]]; then cp -a --parents "$path" $name; fi
    if [[ -d $path && ! -L $path ]]; then mkdir -p "$name$path"; fi
done
if [[ $name == slurmctld ]]; then
    for script in postinst prerm; do cp /var/lib/dpkg/info/$name.$script $name/DEBIAN/$script; done
else
    rm -rf $name/var
    # Debian's own scripts give these programs their usual names.
    for path in $name/usr/sbin/*-wlm; do mv $path ${path%-wlm}; done
fi
sed -i 's/Running as primary controller/Running as PATCHED controller/' $name/usr/sbin/slurmctld*
echo "Package: $name" >$name/DEBIAN/control
dpkg-query -W -f 'Version: ${Version}\nArchitecture: ${Architecture}\n' slurmctld \
    >>$name/DEBIAN/control
printf 'Maintainer: site\nDescription: patched\n' >>$name/DEBIAN/control
dpkg-deb -Znone --build $name debs
"""
ALL = "$(dpkg-query -W -f '${source:Package} ${Package}\\n' | sed -n 's/^slurm-wlm //p')"


def repack(slurm, folder, arguments):
    with Cluster(nodes=1, slurm=slurm) as cluster:
        cluster.run(f"bash -e -s {arguments}", input=REPACK, user="root", check=True, timeout=300)
        cluster.get("debs", folder, user="root")
    return folder / "debs"


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments", ["slurmctld slurmctld", f"site-slurm {ALL}"], ids=["one", "all"]
)
def test_a_sites_packages_run_under_the_bridge(slurm, tmp_path, arguments):
    debs = repack(slurm, tmp_path, arguments)
    with Cluster(nodes=1, slurm=slurm, image={"debs": debs}) as cluster:
        assert "Running as PATCHED controller" in cluster.logs("controller")
        assert cluster.run("srun hostname").stdout == "n1\n"
        assert "lua" in cluster.run("srun --runtime=list 2>&1").stdout


@pytest.mark.slow
def test_an_incomplete_set_is_refused(slurm, tmp_path):
    debs = repack(slurm, tmp_path, "site-slurm slurmctld")
    with pytest.raises(EngineError, match="there is no /usr/sbin/slurmd"):
        Cluster(nodes=1, slurm=slurm, image={"debs": debs}).start()
