"""A runtime with options of every kind, which logs what its callbacks are given."""

from slurmbed_runtime import Argument, Refused, Runtime


class Paint(Runtime):
    def init(self):
        commands = ("srun", "sbatch", "salloc", "scrun")
        names = {f"{one}_env": f"{one.upper()}_COLOR" for one in commands}
        self.register(
            Argument(
                "color",
                help="the color of the step",
                help_value="name",
                field="colour",
                slurm_env="SLURM_COLOR",
                on_arg=self.color,
                on_arg_early_pass=self.early,
                **names,
            )
        )
        self.register(Argument("coats", type=int, slurm_env="SLURM_COATS"))
        self.register(Argument("gloss", type=bool, slurm_env="SLURM_GLOSS"))
        self.register(Argument("partition", help="a name that Slurm has"))

    def color(self, given):
        self.log(f"on_arg {given.value} {given.source} {given.component}", "debug")
        return given.value != "plaid"

    def early(self, given):
        self.log(f"early {given.value} {given.source} {given.component}", "debug")
        return given.value != "beige"

    def reset_args(self, component):
        self.log(f"reset {component}", "debug")

    def apply_job_desc(self, job, component):
        if job.name == "forbidden":
            raise Refused("that name is forbidden", 2002)
        job.comment = " ".join(f"{name}={value!r}" for name, value in component.options.items())
