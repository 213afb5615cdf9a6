"""Pull an image, with the user's login if that can be read."""

import warnings

from docker import auth
from docker.errors import DockerException

from slurmbed.base import progress
from slurmbed.base.errors import EngineError
from slurmbed.engine.build_events import follow
from slurmbed.engine.client import Engine
from slurmbed.engine.errors import Wedged


def pull(engine: Engine, name: str, action: str) -> None:
    progress.say(f"pulling {name}")
    note = ""
    with engine.doing(action), warnings.catch_warnings(action="ignore"):
        registry = auth.resolve_repository_name(name)[0]
        try:
            login = auth.load_config().resolve_authconfig(registry)
        except (DockerException, OSError, ValueError) as error:
            # A public image needs none.
            login, note = {}, f"\nNo login was sent, as Docker's config.json gives none: {error}"
    try:
        with engine.doing(action):
            follow(action, engine.api.pull(name, stream=True, decode=True, auth_config=login))
    except Wedged:
        raise
    except EngineError as error:
        raise EngineError(f"{error}{note}") from None
