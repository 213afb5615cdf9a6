"""slurmdbd and MariaDB, on a host of their own."""

import json
from collections.abc import Sequence

from slurmbed.base.errors import SpecError
from slurmbed.model.plan import accounts
from slurmbed.model.plan.draft import Draft
from slurmbed.model.plan.features import rest
from slurmbed.model.plan.model import SLURM_UID
from slurmbed.model.plan.slurm_conf import SlurmConf, setting
from slurmbed.model.spec.accounting import Accounting
from slurmbed.model.spec.model import Spec
from slurmbed_images.files import File
from slurmbed_images.protocol import CONF_DIR, OWN, Service, Variable

ACCOUNT = "users"
SERVER = "mariadb-server-core"

_OURS = "the accounting feature runs its own database"


def add(draft: Draft) -> None:
    spec, conf = draft.spec, draft.conf
    draft.need("accounting", "the feature accounting")
    options = spec.accounting or Accounting()
    if "slurmdbd.conf" in spec.files:
        raise SpecError('files cannot replace slurmdbd.conf; use accounting={"conf": ...}')

    conf.require("AccountingStorageType", "accounting_storage/slurmdbd", because=_OURS)
    conf.require("AccountingStorageHost", options.host, because="accounting.host names that host")
    port = conf.get("AccountingStoragePort") or "6819"
    if not port.isdecimal():
        raise SpecError(f"AccountingStoragePort={port} is not a port")
    if spec.defaults:
        conf.default("JobAcctGatherType", "jobacct_gather/linux")
        if any(group.gpus for group in spec.nodes):
            conf.default("AccountingStorageTRES", "gres/gpu")

    cluster = conf.get("ClusterName") or ""
    before: list[Sequence[str]] = [["add", "cluster", cluster]]
    if spec.defaults if options.enroll is None else options.enroll:
        before.append(["add", "account", ACCOUNT])
        before.append(["add", "user", ",".join(accounts.uids(spec)), f"account={ACCOUNT}"])

    host = draft.add_host(options.host, "database", "mariadbd", "slurmdbd")
    host.env[Variable.PORT] = port
    host.files |= {
        f"{CONF_DIR}/slurmdbd.conf": File(_slurmdbd_conf(spec, options, port), 0o600, SLURM_UID),
        f"{OWN}/sacctmgr.conf": _client_conf(draft),
        f"{OWN}/sacctmgr.before": _commands([*before, *options.before]),
        f"{OWN}/sacctmgr.after": _commands(options.after),
    }
    for controller in draft.with_role("controller"):
        controller.env.setdefault(Variable.SLURMCTLD_AFTER, Service.SLURMDBD)
    draft.services += [Service.SLURMDBD, Service.ACCOUNTING]
    draft.provide("mariadbd", "the feature accounting", SERVER, "mariadb-client-core")


def _slurmdbd_conf(spec: Spec, options: Accounting, port: str) -> bytes:
    conf = SlurmConf({key: [value] for key, value in options.conf.items()})
    conf.require("DbdHost", options.host, because="accounting.host names that host")
    conf.require("DbdPort", port, because="AccountingStoragePort names that port")
    conf.require("AuthType", f"auth/{spec.auth}", because=f'the cluster has auth="{spec.auth}"')
    for key, value in {
        "SlurmUser": "slurm",
        "PidFile": "/run/slurmctld/slurmdbd.pid",
        "StorageType": "accounting_storage/mysql",
        "StorageHost": "localhost",
        "StorageLoc": "slurm_acct_db",
    }.items():
        conf.require(key, value, because=_OURS)
    if "rest" in spec.features:
        rest.accept_tokens(conf)
    # With a log file, slurmdbd says less on its standard error, which is what `logs` shows.
    conf.take("LogFile")
    return conf.render().encode()


def _client_conf(draft: Draft) -> File:
    """Return all that clients need of slurm.conf, while there is no controller to fetch from."""
    keys = ("ClusterName", "AccountingStorageType", "AccountingStorageHost")
    values = {key: draft.conf.get(key) for key in (*keys, "AccountingStoragePort", "SlurmctldPort")}
    values |= {"SlurmctldHost": draft.spec.controller, "AuthType": f"auth/{draft.spec.auth}"}
    return File("".join(f"{setting(k, v)}\n" for k, v in values.items() if v).encode())


def _commands(commands: Sequence[Sequence[str]]) -> File:
    return File(json.dumps(commands).encode())
