"""A runtime whose methods are the functions in the running test's /home/case/case.py."""

import os

import slurmbed_runtime

CASE = "/home/case/case.py"


class Scripted(slurmbed_runtime.Runtime):
    pass


if os.path.exists(CASE):
    scope = {"os": os, **vars(slurmbed_runtime)}
    given = set(scope)
    with open(CASE) as file:
        exec(compile(file.read(), "case.py", "exec"), scope)
    for name in scope.keys() - given - {"__builtins__"}:
        setattr(Scripted, name, scope[name])
