"""Call the function that each line of input names, and print its result or failure as JSON."""

import json
import pkgutil
import sys

from slurmbed.sites.controller.agent.processes import Failure, SiteFault, reply

if __name__ == "__main__":
    for step, arguments, keywords in map(json.loads, sys.stdin.buffer):
        try:
            reply(result=pkgutil.resolve_name(step)(*arguments, **keywords))
        except Failure as failure:
            reply(failure=str(failure), of_site=isinstance(failure, SiteFault))
