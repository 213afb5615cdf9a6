"""The part of `slurmbed pytest` that runs in the cluster, on the image's Python.

It is copied there with the pytest plugin's settings, under another top-level name. So its imports
are relative, and reach nothing else of slurmbed.
"""
