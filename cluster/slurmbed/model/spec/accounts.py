"""Users beyond `user1` and `user2`, and their groups."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from slurmbed.model.spec.base import Model, matching, words

ACCOUNT_NAME = r"[A-Za-z_][A-Za-z0-9_.-]{0,31}"
# A directory service also gives names such as ann@ad.example.org, or 1234567.
USER_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.@-]{0,63}"
SYSTEM_USERS = {
    *("root", "daemon", "bin", "sys", "sync", "games", "man", "lp", "mail", "news", "uucp"),
    *("proxy", "www-data", "backup", "list", "irc", "_apt", "nobody", "sshd", "munge", "slurm"),
    *("slurmrestd", "mysql"),
}

AccountName = Annotated[str, matching(ACCOUNT_NAME, "a user or group name")]


class User(Model):
    """An account on every host. Naming `user1` or `user2` sets that user's groups."""

    name: Annotated[str, matching(USER_NAME, "a user name")]
    uid: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    groups: Annotated[tuple[AccountName, ...], BeforeValidator(words)] = ()


def named(value: Any) -> Any:
    """Let a table that needs only a name be written as that name."""
    return {"name": value} if isinstance(value, str) else value


Users = Annotated[tuple[Annotated[User, BeforeValidator(named)], ...], BeforeValidator(words)]
Groups = Annotated[tuple[AccountName, ...], BeforeValidator(words)]
