"""A bundle: one archive with all that a bug report needs, from which the same cluster boots."""

FORMAT = "slurmbed-bundle"
VERSION = 1
INDEX = "bundle.json"
# The index is sought within this much of the unpacked archive, which is never written to disk.
SIZE_LIMIT = 64 * 1024 * 1024
