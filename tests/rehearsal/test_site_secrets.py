import pytest

from slurmbed.base.secrets import holds_secret, redact


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('StoragePass = "a b" Next=1', "StoragePass = REDACTED Next=1"),
        ("StoragePass=$ECRET", "StoragePass=REDACTED"),
        ("Params=a=1,jwt_key=/a/k", "Params=a=1,jwt_key=REDACTED"),
        ("bind_pw='a b' passphrase=c", "bind_pw=REDACTED passphrase=REDACTED"),
        ("kafka://me:p@ss@example.org/x", "kafka://REDACTED@example.org/x"),
        ("curl: Authorization: Bearer abcdefgh", "curl: Authorization: Bearer REDACTED"),
        ("bad token eyJhbGciOiJI.e30.c2ln", "bad token REDACTED"),
        ("JobCompPassScript=/a/b AuthType=auth/munge", None),
    ],
)
def test_a_report_has_no_value_that_may_be_a_secret(before, after):
    assert redact(before) == (after or before)


def test_files_with_a_secret_are_known_and_scripts_that_fetch_one_are_not():
    for name in ("munge.key", "old/slurmdbd.conf.1", "jwks/a", "id_site", "db.password", "a.pfx"):
        assert holds_secret(name, b"")
    assert holds_secret("old.conf", b"A=1\nAccountingStoragePass = x")
    assert holds_secret("tls", b"subject\n-----BEGIN EC PRIVATE KEY-----")
    assert not holds_secret("get_token", b"#!/bin/sh\n")
    assert not holds_secret("token.lua", b"")
