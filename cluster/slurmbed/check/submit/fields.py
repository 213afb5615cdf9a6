"""The fields of the hooks' arguments in Slurm 22.05, 24.11 and 26.05, with their values when unset.

The values are those of 24.11. A test holds them to a real cluster's.
"""

from collections.abc import Mapping

from slurmbed.check.protocol import Value

Fields = Mapping[str, Value]

NO_VAL16, NO_VAL, NO_VAL64, INFINITE = 2**16 - 2, 2**32 - 2, 2.0**64, 2**32 - 1
MEM_PER_CPU = 2.0**63


def by_name(table: Mapping[Value, str]) -> dict[str, Value]:
    """Invert a table that gives, for each value, the names of the fields that have it."""
    return {name: value for value, names in table.items() for name in names.split()}


def _names(text: str) -> set[str]:
    return set(text.split())


JOB_DESC_TEXTS = _names("""
    account acctg_freq admin_comment alloc_node array_inx assoc_comment assoc_qos batch_features
    burst_buffer clusters comment container cpus_per_tres default_account default_qos dependency
    exc_nodes extra features gres licenses mail_user mcs_label mem_per_tres name network
    partition prefer qos req_context req_nodes reservation script selinux_context std_err std_in
    std_out tres_bind tres_freq tres_per_job tres_per_node tres_per_socket tres_per_task
    user_name wckey work_dir
    """)
_JOB_DESC: dict[Value, str] = {
    NO_VAL16: """
        contiguous core_spec cores_per_socket cpus_per_task mail_type ntasks_per_core ntasks_per_gpu
        ntasks_per_node ntasks_per_socket ntasks_per_tres oversubscribe pn_min_cpus reboot requeue
        segment_size shared sockets_per_node thread_spec threads_per_core
        """,
    NO_VAL: """
        cpu_freq_gov cpu_freq_max cpu_freq_min delay_boot max_cpus max_nodes min_cpus min_nodes nice
        num_tasks pn_min_tmp_disk priority req_switch site_factor time_limit time_min wait4switch
        """,
    0: """
        argc begin_time bitflags boards_per_node end_time het_job_offset immediate ntasks_per_board
        pack_job_offset power_flags sockets_per_board spank_job_env_size
        """,
    None: "argv environment min_mem_per_cpu min_mem_per_node spank_job_env",
    99: "group_id user_id",
    NO_VAL64: "pn_min_memory",
}
JOB_DESC: Fields = {**dict.fromkeys(JOB_DESC_TEXTS), **by_name(_JOB_DESC), "cron_job": False}
READ_ONLY = _names("""
    alloc_node argc argv assoc_comment assoc_qos boards_per_node cron_job default_account
    default_qos environment group_id het_job_offset network ntasks_per_board ntasks_per_core
    pack_job_offset req_context sockets_per_board spank_job_env spank_job_env_size user_id
    user_name
    """)

_JOB_REC: dict[Value, str] = {
    None: """
        account admin_comment alloc_node array_task_cnt batch_features batch_host burst_buffer
        comment container core_spec cpus_per_tres curr_dependency extra features gres gres_req
        gres_used het_job_id_set licenses mcs_label mem_per_tres min_mem_per_cpu min_mem_per_node
        name nodes orig_dependency origin_cluster original_sluid pack_job_id_set partition qos
        resv_name script selinux_context sluid spank_job_env std_err std_in std_out thread_spec
        tres_alloc_str tres_bind tres_fmt_alloc_str tres_fmt_req_str tres_freq tres_per_job
        tres_per_node tres_per_socket tres_per_task tres_req_str user_name wckey work_dir
        """,
    0: """
        array_job_id delay_boot derived_ec direct_set_prio end_time exit_code group_id het_job_id
        het_job_offset job_id job_state max_nodes pack_job_id pack_job_offset pn_min_memory reboot
        req_switch resizing restart_cnt segment_size site_factor spank_job_env_size start_time
        submit_time time_min total_cpus total_nodes user_id wait4switch wait4switch_start
        """,
    1: "best_switch min_cpus min_nodes pn_min_cpus priority",
    NO_VAL: "array_task_id max_cpus",
}
JOB_REC: Fields = {**by_name(_JOB_REC), "time_limit": INFINITE, "nice": 2**31, "argv": ()}

_PARTITION: dict[Value, str] = {
    None: """
        allow_accounts allow_alloc_nodes allow_groups allow_qos alternate billing_weights_str
        def_mem_per_cpu deny_accounts deny_qos max_mem_per_cpu name nodes qos
        """,
    INFINITE: "max_cpus_per_node max_cpus_per_socket max_nodes max_nodes_orig max_time",
    0: "def_mem_per_node max_mem_per_node min_nodes min_nodes_orig flag_default flags",
    1: "max_oversubscribe max_share priority_job_factor priority_tier",
    NO_VAL: "default_time",
}
PARTITION: Fields = {**by_name(_PARTITION), "state_up": 3, "total_cpus": 256, "total_nodes": 4}

_NEW_IN_26 = """
    job_desc.core_spec job_desc.segment_size job_desc.thread_spec job_rec.core_spec
    job_rec.original_sluid job_rec.segment_size job_rec.sluid job_rec.thread_spec options.async
    options.consolidate-segments options.container-type options.external options.ignore-signals
    options.mem-update options.resources options.runtime options.spread-segments
    options.wait-for-children slurm.CONSOLIDATE_SEGMENTS slurm.EXPEDITED_REQUEUE
    slurm.SPREAD_SEGMENTS slurm.from_json slurm.from_yaml slurm.to_json slurm.to_yaml
    """
_NEW_IN_24 = """
    job_desc.assoc_comment job_desc.assoc_qos job_desc.mcs_label job_desc.selinux_context
    job_rec.curr_dependency job_rec.extra job_rec.mcs_label job_rec.orig_dependency
    options.autocomplete options.container-id options.external-launcher options.extra
    options.oom-kill-step options.segment options.stepmgr options.treewidth options.tres-bind
    options.tres-per-task partition.max_cpus_per_socket slurm.GRES_ALLOW_TASK_SHARING
    slurm.GRES_MULT_TASKS_PER_SHARING slurm.GRES_ONE_TASK_PER_SHARING slurm.STEPMGR_ENABLED
    slurm.get_qos_priority
    """
_GONE_IN_24 = " job_desc.power_flags options.power"
_GONE_IN_26 = """
    slurm.ESLURMD_JOB_NOTRUNNING slurm.ESLURM_ERROR_ON_DESC_TO_RECORD_COPY
    slurm.ESLURM_INTERCONNECT_BUSY slurm.ESLURM_INVALID_JOB_CONTAINER_CHANGE
    slurm.ESLURM_INVALID_KNL
    """
# By release, the names that another one has.
LACKING = {
    "22.05": _names(_NEW_IN_24 + _NEW_IN_26),
    "24.11": _names(_NEW_IN_26 + _GONE_IN_24),
    "26.05": _names("options.runtime" + _GONE_IN_24 + _GONE_IN_26),
}
# The only ones that 22.05 has. Later releases have the whole table.
OLD_CODES = _names("""
    ESLURM_ACCESS_DENIED ESLURM_ACCOUNTING_POLICY ESLURM_INVALID_ACCOUNT ESLURM_INVALID_LICENSES
    ESLURM_INVALID_NODE_COUNT ESLURM_INVALID_TIME_LIMIT ESLURM_JOB_MISSING_SIZE_SPECIFICATION
    ESLURM_MISSING_TIME_LIMIT
    """)
