"""Submit hosts."""

from slurmbed.spec.base import HostName, Model


class SubmitHost(Model):
    name: HostName = "submit"
