"""Install a new runtime.lua on the controller, and see it arrive."""

from slurmbed.deployment import Deployment
from slurmbed.errors import PublishError
from slurmbed.plan.make import make_plan
from slurmbed.plan.model import CONF_DIR, LIB
from slurmbed_configless import envelope


def publish(deployment: Deployment, script: bytes, timeout: float) -> None:
    files = {name: data for name, data in deployment.spec.files.items() if name != "runtime.lua"}
    spec = deployment.spec.model_copy(update={"runtime": script, "files": files})
    path = f"{CONF_DIR}/{envelope.NAME}"
    packed = make_plan(spec).hosts[spec.controller].files[path].content
    deployment.run("controller", [f"{LIB}/replace", path, "0644"], input=packed)
    deployment.run("controller", ["scontrol", "reconfigure"])
    hosts = [*deployment.plan.named("submit"), *deployment.plan.named("node")]
    argv = [f"{LIB}/await-file", f"/run/slurm/conf/{envelope.NAME}", envelope.digest(packed)]
    replies = deployment.everywhere(["timeout", str(timeout), *argv], hosts, timeout + 5)
    if stale := [host for host, reply in replies.items() if reply.status]:
        raise PublishError(f"runtime.lua did not reach {', '.join(stale)} in {timeout:g} s")
