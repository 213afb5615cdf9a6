"""Settings of the `notifier` feature."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from slurmbed.model.spec.base import Model, listed, matching
from slurmbed_runtime.notifier.options import parse_client

_Client = Annotated[str, AfterValidator(lambda text: str(parse_client(text)))]
_Clients = Annotated[tuple[_Client, ...], BeforeValidator(listed)]


class Notifier(Model):
    """The options of LDMS's slurm_notifier plugin, as a table or as its plugstack.conf words.

    A built-in subscriber answers each `client`, except those that are also in `external`.
    """

    stream: Annotated[str, matching(r"[\w.:/@+-]{1,255}", "a stream's name")] = "slurm"
    timeout: float = Field(default=5, gt=0, le=86400)
    user_debug: bool = False
    client: _Clients = ()
    external: _Clients = ()

    @model_validator(mode="before")
    @classmethod
    def _from_words(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        options: dict[str, Any] = {"client": []}
        for word in value.split():
            name, equals, text = word.partition("=")
            name = "stream" if name.lower() == "message_tag" else name.lower()
            if not equals and name != "user_debug" and name in cls.model_fields:
                raise ValueError(f"{name} needs a value, as in {name}=...")
            if name in ("client", "external"):
                options.setdefault(name, []).append(text)
            else:
                options[name] = text if equals else True
        return options

    @model_validator(mode="after")
    def _check(self) -> "Notifier":
        if strays := [client for client in self.external if client not in self.client]:
            raise ValueError(f"{strays[0]} is in external, but is not a client")
        return self
