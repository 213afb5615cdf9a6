"""Carry out the step in order.json, and print its result or its failure as JSON."""

import json

from . import daemons, sender

_STEPS = {"survey": daemons.survey, "open": daemons.open_for_requests, "send": sender.send}

if __name__ == "__main__":
    order = json.loads((daemons.HOME / "order.json").read_text())
    try:
        print(json.dumps({"result": _STEPS[order["step"]](order)}))
    except daemons.Failure as failure:
        print(json.dumps({"failure": str(failure)}))
