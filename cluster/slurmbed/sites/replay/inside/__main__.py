"""Replay what order.json holds. Print the progress, and then the result or the failure, as JSON."""

import json

from slurmbed.sites.controller.agent.daemons import HOME, Failure, enrol, manage
from slurmbed.sites.replay.inside.driver import Driver
from slurmbed.sites.replay.inside.machine import Machine

if __name__ == "__main__":
    order = json.loads((HOME / "order.json").read_text())
    try:
        enrol(order["users"])
        manage(order["commands"])
        print(json.dumps({"result": Driver(Machine(order), order).run()}))
    except Failure as failure:
        print(json.dumps({"failure": str(failure)}))
