"""The program in a lone controller's container. `LoneController.call` runs its functions there.

Of slurmbed it may import only `slurm_text` and the images' protocol, which are copied in with it.
"""
