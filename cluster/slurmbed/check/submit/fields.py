"""The fields of the hooks' arguments in Slurm 22.05, 24.11 and 26.05, with their values when unset.

The values are those of 24.11. A test holds them to a real cluster's.
"""

from collections.abc import Mapping

Value = str | float | bool | tuple[str, ...] | None
Fields = Mapping[str, Value]

NO_VAL16, NO_VAL, NO_VAL64, INFINITE = 2**16 - 2, 2**32 - 2, 2.0**64, 2**32 - 1
MEM_PER_CPU = 2.0**63


def each(value: Value, names: str) -> dict[str, Value]:
    return dict.fromkeys(names.split(), value)


JOB_DESC_TEXTS = each(None, """
    account acctg_freq admin_comment alloc_node array_inx assoc_comment assoc_qos batch_features
    burst_buffer clusters comment container cpus_per_tres default_account default_qos dependency
    exc_nodes extra features gres licenses mail_user mcs_label mem_per_tres name network
    partition prefer qos req_context req_nodes reservation script selinux_context std_err std_in
    std_out tres_bind tres_freq tres_per_job tres_per_node tres_per_socket tres_per_task
    user_name wckey work_dir
    """)
JOB_DESC: Fields = {
    **JOB_DESC_TEXTS,
    **each(NO_VAL16, """
    contiguous core_spec cores_per_socket cpus_per_task mail_type ntasks_per_core ntasks_per_gpu
    ntasks_per_node ntasks_per_socket ntasks_per_tres oversubscribe pn_min_cpus reboot requeue
    segment_size shared sockets_per_node thread_spec threads_per_core
    """),
    **each(NO_VAL, """
    cpu_freq_gov cpu_freq_max cpu_freq_min delay_boot max_cpus max_nodes min_cpus min_nodes nice
    num_tasks pn_min_tmp_disk priority req_switch site_factor time_limit time_min wait4switch
    """),
    **each(0, """
    argc begin_time bitflags boards_per_node end_time het_job_offset immediate ntasks_per_board
    pack_job_offset power_flags sockets_per_board spank_job_env_size
    """),
    **each(None, "argv environment min_mem_per_cpu min_mem_per_node spank_job_env"),
    **{"cron_job": False, "group_id": 99, "user_id": 99, "pn_min_memory": NO_VAL64},
}
READ_ONLY = each(None, """
    alloc_node argc argv assoc_comment assoc_qos boards_per_node cron_job default_account
    default_qos environment group_id het_job_offset network ntasks_per_board ntasks_per_core
    pack_job_offset req_context sockets_per_board spank_job_env spank_job_env_size user_id
    user_name
    """)
JOB_REC: Fields = {
    **each(None, """
    account admin_comment alloc_node array_task_cnt batch_features batch_host burst_buffer
    comment container core_spec cpus_per_tres curr_dependency extra features gres gres_req
    gres_used het_job_id_set licenses mcs_label mem_per_tres min_mem_per_cpu min_mem_per_node
    name nodes orig_dependency origin_cluster original_sluid pack_job_id_set partition qos
    resv_name script selinux_context sluid spank_job_env std_err std_in std_out thread_spec
    tres_alloc_str tres_bind tres_fmt_alloc_str tres_fmt_req_str tres_freq tres_per_job
    tres_per_node tres_per_socket tres_per_task tres_req_str user_name wckey work_dir
    """),
    **each(0, """
    array_job_id delay_boot derived_ec direct_set_prio end_time exit_code group_id het_job_id
    het_job_offset job_id job_state max_nodes pack_job_id pack_job_offset pn_min_memory reboot
    req_switch resizing restart_cnt segment_size spank_job_env_size start_time submit_time
    time_min total_cpus total_nodes user_id wait4switch wait4switch_start
    """),
    **each(1, "best_switch min_cpus min_nodes pn_min_cpus priority"),
    **{"array_task_id": NO_VAL, "max_cpus": NO_VAL, "time_limit": INFINITE, "nice": 2**31},
    "argv": (),
}
PARTITION: Fields = {
    **each(None, """
    allow_accounts allow_alloc_nodes allow_groups allow_qos alternate billing_weights_str
    def_mem_per_cpu deny_accounts deny_qos max_mem_per_cpu name nodes qos
    """),
    **each(INFINITE, "max_cpus_per_node max_cpus_per_socket max_nodes max_nodes_orig max_time"),
    **each(0, "def_mem_per_node max_mem_per_node min_nodes min_nodes_orig flag_default flags"),
    **each(1, "max_oversubscribe max_share priority_job_factor priority_tier"),
    **{"default_time": NO_VAL, "state_up": 3, "total_cpus": 256, "total_nodes": 4},
}

_ONLY_IN_26 = """
    job_desc.account job_desc.acctg_freq job_desc.admin_comment job_desc.alloc_node
    job_desc.argc job_desc.argv job_desc.array_inx job_desc.assoc_comment job_desc.assoc_qos
    job_desc.batch_features job_desc.begin_time job_desc.bitflags job_desc.boards_per_node
    job_desc.burst_buffer job_desc.clusters job_desc.comment job_desc.container
    job_desc.contiguous job_desc.core_spec job_desc.cores_per_socket job_desc.cpu_freq_gov
    job_desc.cpu_freq_max job_desc.cpu_freq_min job_desc.cpus_per_task job_desc.cpus_per_tres
    job_desc.cron_job job_desc.default_account job_desc.default_qos job_desc.delay_boot
    job_desc.dependency job_desc.end_time job_desc.environment job_desc.exc_nodes job_desc.extra
    job_desc.features job_desc.gres job_desc.group_id job_desc.het_job_offset job_desc.immediate
    job_desc.licenses job_desc.mail_type job_desc.mail_user job_desc.max_cpus job_desc.max_nodes
    job_desc.mcs_label job_desc.mem_per_tres job_desc.min_cpus job_desc.min_mem_per_cpu
    job_desc.min_mem_per_node job_desc.min_nodes job_desc.name job_desc.network job_desc.nice
    job_desc.ntasks_per_board job_desc.ntasks_per_core job_desc.ntasks_per_gpu
    job_desc.ntasks_per_node job_desc.ntasks_per_socket job_desc.ntasks_per_tres
    job_desc.num_tasks job_desc.oversubscribe job_desc.pack_job_offset job_desc.partition
    job_desc.pn_min_cpus job_desc.pn_min_memory job_desc.pn_min_tmp_disk job_desc.power_flags
    job_desc.prefer job_desc.priority job_desc.qos job_desc.reboot job_desc.req_context
    job_desc.req_nodes job_desc.req_switch job_desc.requeue job_desc.reservation job_desc.script
    job_desc.segment_size job_desc.selinux_context job_desc.shared job_desc.site_factor
    job_desc.sockets_per_board job_desc.sockets_per_node job_desc.spank_job_env
    job_desc.spank_job_env_size job_desc.std_err job_desc.std_in job_desc.std_out
    job_desc.thread_spec job_desc.threads_per_core job_desc.time_limit job_desc.time_min
    job_desc.tres_bind job_desc.tres_freq job_desc.tres_per_job job_desc.tres_per_node
    job_desc.tres_per_socket job_desc.tres_per_task job_desc.user_id job_desc.user_name
    job_desc.wait4switch job_desc.wckey job_desc.work_dir job_rec.account job_rec.admin_comment
    job_rec.alloc_node job_rec.argv job_rec.array_job_id job_rec.array_task_cnt
    job_rec.array_task_id job_rec.batch_features job_rec.batch_host job_rec.best_switch
    job_rec.burst_buffer job_rec.comment job_rec.container job_rec.core_spec
    job_rec.cpus_per_tres job_rec.curr_dependency job_rec.delay_boot job_rec.derived_ec
    job_rec.direct_set_prio job_rec.end_time job_rec.exit_code job_rec.extra job_rec.features
    job_rec.gres job_rec.gres_req job_rec.gres_used job_rec.group_id job_rec.het_job_id
    job_rec.het_job_id_set job_rec.het_job_offset job_rec.job_id job_rec.job_state
    job_rec.licenses job_rec.max_cpus job_rec.max_nodes job_rec.mcs_label job_rec.mem_per_tres
    job_rec.min_cpus job_rec.min_mem_per_cpu job_rec.min_mem_per_node job_rec.min_nodes
    job_rec.name job_rec.nice job_rec.nodes job_rec.orig_dependency job_rec.origin_cluster
    job_rec.original_sluid job_rec.pack_job_id job_rec.pack_job_id_set job_rec.pack_job_offset
    job_rec.partition job_rec.pn_min_cpus job_rec.pn_min_memory job_rec.priority job_rec.qos
    job_rec.reboot job_rec.req_switch job_rec.resizing job_rec.restart_cnt job_rec.resv_name
    job_rec.script job_rec.segment_size job_rec.selinux_context job_rec.sluid
    job_rec.spank_job_env job_rec.spank_job_env_size job_rec.start_time job_rec.std_err
    job_rec.std_in job_rec.std_out job_rec.submit_time job_rec.thread_spec job_rec.time_limit
    job_rec.time_min job_rec.total_cpus job_rec.total_nodes job_rec.tres_alloc_str
    job_rec.tres_bind job_rec.tres_fmt_alloc_str job_rec.tres_fmt_req_str job_rec.tres_freq
    job_rec.tres_per_job job_rec.tres_per_node job_rec.tres_per_socket job_rec.tres_per_task
    job_rec.tres_req_str job_rec.user_id job_rec.user_name job_rec.wait4switch
    job_rec.wait4switch_start job_rec.wckey job_rec.work_dir options.accel-bind options.account
    options.acctg-freq options.argv options.array options.async options.autocomplete
    options.batch options.bb options.bbf options.bcast options.bcast-exclude options.begin
    options.bell options.chdir options.cluster options.cluster-constraint options.clusters
    options.comment options.compress options.consolidate-segments options.constraint
    options.container options.container-id options.container-type options.context
    options.contiguous options.core-spec options.cores-per-socket options.cpu-bind
    options.cpu-freq options.cpu_bind options.cpus-per-gpu options.cpus-per-task
    options.deadline options.debugger-test options.delay-boot options.dependency
    options.disable-status options.distribution options.environment options.epilog options.error
    options.exact options.exclude options.exclusive options.export options.export-file
    options.external options.external-launcher options.extra options.extra-node-info
    options.get-user-env options.gid options.gpu-bind options.gpu-freq options.gpus
    options.gpus-per-node options.gpus-per-socket options.gpus-per-task options.gres
    options.gres-flags options.help options.het-group options.hint options.hold
    options.ignore-pbs options.ignore-signals options.immediate options.input
    options.interactive options.job-name options.jobid options.kill-command
    options.kill-on-bad-exit options.kill-on-invalid-dep options.label options.licenses
    options.mail-type options.mail-user options.mcs-label options.mem options.mem-bind
    options.mem-per-cpu options.mem-per-gpu options.mem-update options.mincpus options.mpi
    options.msg-timeout options.multi-prog options.network options.nice options.no-allocate
    options.no-bell options.no-kill options.no-requeue options.no-shell options.nodefile
    options.nodelist options.nodes options.ntasks options.ntasks-per-core options.ntasks-per-gpu
    options.ntasks-per-node options.ntasks-per-socket options.ntasks-per-tres
    options.oom-kill-step options.open-mode options.output options.overcommit options.overlap
    options.oversubscribe options.pack-group options.parsable options.partition options.power
    options.prefer options.preserve-env options.priority options.profile options.prolog
    options.propagate options.pty options.qos options.quiet options.quit-on-interrupt
    options.reboot options.relative options.requeue options.reservation options.resources
    options.resv-ports options.segment options.send-libs options.signal options.slurmd-debug
    options.sockets-per-node options.spread-job options.spread-segments options.stepmgr
    options.switches options.task-epilog options.task-prolog options.tasks-per-node
    options.test-only options.thread-spec options.threads options.threads-per-core options.time
    options.time-min options.tmp options.treewidth options.tres-bind options.tres-per-task
    options.uid options.unbuffered options.usage options.use-min-nodes options.verbose
    options.version options.wait options.wait-all-nodes options.wait-for-children options.wckey
    options.whole options.wrap options.x11 partition.allow_accounts partition.allow_alloc_nodes
    partition.allow_groups partition.allow_qos partition.alternate partition.billing_weights_str
    partition.def_mem_per_cpu partition.def_mem_per_node partition.default_time
    partition.deny_accounts partition.deny_qos partition.flag_default partition.flags
    partition.max_cpus_per_node partition.max_cpus_per_socket partition.max_mem_per_cpu
    partition.max_mem_per_node partition.max_nodes partition.max_nodes_orig
    partition.max_oversubscribe partition.max_share partition.max_time partition.min_nodes
    partition.min_nodes_orig partition.name partition.nodes partition.priority_job_factor
    partition.priority_tier partition.qos partition.state_up partition.total_cpus
    partition.total_nodes slurm.ALLOC_SID_ADMIN_HOLD slurm.ALLOC_SID_USER_HOLD
    slurm.CLUSTER_NAME slurm.CONSOLIDATE_SEGMENTS slurm.ERROR slurm.EXPEDITED_REQUEUE
    slurm.FAILURE slurm.GRES_ALLOW_TASK_SHARING slurm.GRES_DISABLE_BIND slurm.GRES_ENFORCE_BIND
    slurm.GRES_MULT_TASKS_PER_SHARING slurm.GRES_ONE_TASK_PER_SHARING slurm.INFINITE
    slurm.INFINITE64 slurm.JOB_SHARED_MCS slurm.JOB_SHARED_NONE slurm.JOB_SHARED_OK
    slurm.JOB_SHARED_USER slurm.KILL_INV_DEP slurm.MAIL_INVALID_DEPEND slurm.MAIL_JOB_BEGIN
    slurm.MAIL_JOB_END slurm.MAIL_JOB_FAIL slurm.MAIL_JOB_REQUEUE slurm.MAIL_JOB_STAGE_OUT
    slurm.MAIL_JOB_TIME100 slurm.MAIL_JOB_TIME50 slurm.MAIL_JOB_TIME80 slurm.MAIL_JOB_TIME890
    slurm.MEM_PER_CPU slurm.NICE_OFFSET slurm.NO_KILL_INV_DEP slurm.NO_VAL slurm.NO_VAL16
    slurm.NO_VAL64 slurm.NO_VAL8 slurm.SHARED_FORCE slurm.SPREAD_JOB slurm.SPREAD_SEGMENTS
    slurm.STEPMGR_ENABLED slurm.SUCCESS slurm.USE_MIN_NODES slurm.error slurm.from_json
    slurm.from_yaml slurm.get_qos_priority slurm.log slurm.log_debug slurm.log_debug2
    slurm.log_debug3 slurm.log_debug4 slurm.log_error slurm.log_info slurm.log_verbose
    slurm.time_str2mins slurm.to_json slurm.to_yaml
    """
# By release, the names that another one has.
LACKING = {
    "22.05": each(None, _ONLY_IN_26 + """

    """),
    "24.11": each(None, _ONLY_IN_26 + ""),
    "26.05": each(None, "job_desc.account job_desc.acctg_freq job_desc.admin_comment job_desc.alloc_node job_desc.argc job_desc.argv job_desc.array_inx job_desc.assoc_comment job_desc.assoc_qos job_desc.batch_features job_desc.begin_time job_desc.bitflags job_desc.boards_per_node job_desc.burst_buffer job_desc.clusters job_desc.comment job_desc.container job_desc.contiguous job_desc.core_spec job_desc.cores_per_socket job_desc.cpu_freq_gov job_desc.cpu_freq_max job_desc.cpu_freq_min job_desc.cpus_per_task job_desc.cpus_per_tres job_desc.cron_job job_desc.default_account job_desc.default_qos job_desc.delay_boot job_desc.dependency job_desc.end_time job_desc.environment job_desc.exc_nodes job_desc.extra job_desc.features job_desc.gres job_desc.group_id job_desc.het_job_offset job_desc.immediate job_desc.licenses job_desc.mail_type job_desc.mail_user job_desc.max_cpus job_desc.max_nodes job_desc.mcs_label job_desc.mem_per_tres job_desc.min_cpus job_desc.min_mem_per_cpu job_desc.min_mem_per_node job_desc.min_nodes job_desc.name job_desc.network job_desc.nice job_desc.ntasks_per_board job_desc.ntasks_per_core job_desc.ntasks_per_gpu job_desc.ntasks_per_node job_desc.ntasks_per_socket job_desc.ntasks_per_tres job_desc.num_tasks job_desc.oversubscribe job_desc.pack_job_offset job_desc.partition job_desc.pn_min_cpus job_desc.pn_min_memory job_desc.pn_min_tmp_disk job_desc.power_flags job_desc.prefer job_desc.priority job_desc.qos job_desc.reboot job_desc.req_context job_desc.req_nodes job_desc.req_switch job_desc.requeue job_desc.reservation job_desc.script job_desc.segment_size job_desc.selinux_context job_desc.shared job_desc.site_factor job_desc.sockets_per_board job_desc.sockets_per_node job_desc.spank_job_env job_desc.spank_job_env_size job_desc.std_err job_desc.std_in job_desc.std_out job_desc.thread_spec job_desc.threads_per_core job_desc.time_limit job_desc.time_min job_desc.tres_bind job_desc.tres_freq job_desc.tres_per_job job_desc.tres_per_node job_desc.tres_per_socket job_desc.tres_per_task job_desc.user_id job_desc.user_name job_desc.wait4switch job_desc.wckey job_desc.work_dir job_rec.account job_rec.admin_comment job_rec.alloc_node job_rec.argv job_rec.array_job_id job_rec.array_task_cnt job_rec.array_task_id job_rec.batch_features job_rec.batch_host job_rec.best_switch job_rec.burst_buffer job_rec.comment job_rec.container job_rec.core_spec job_rec.cpus_per_tres job_rec.curr_dependency job_rec.delay_boot job_rec.derived_ec job_rec.direct_set_prio job_rec.end_time job_rec.exit_code job_rec.extra job_rec.features job_rec.gres job_rec.gres_req job_rec.gres_used job_rec.group_id job_rec.het_job_id job_rec.het_job_id_set job_rec.het_job_offset job_rec.job_id job_rec.job_state job_rec.licenses job_rec.max_cpus job_rec.max_nodes job_rec.mcs_label job_rec.mem_per_tres job_rec.min_cpus job_rec.min_mem_per_cpu job_rec.min_mem_per_node job_rec.min_nodes job_rec.name job_rec.nice job_rec.nodes job_rec.orig_dependency job_rec.origin_cluster job_rec.original_sluid job_rec.pack_job_id job_rec.pack_job_id_set job_rec.pack_job_offset job_rec.partition job_rec.pn_min_cpus job_rec.pn_min_memory job_rec.priority job_rec.qos job_rec.reboot job_rec.req_switch job_rec.resizing job_rec.restart_cnt job_rec.resv_name job_rec.script job_rec.segment_size job_rec.selinux_context job_rec.sluid job_rec.spank_job_env job_rec.spank_job_env_size job_rec.start_time job_rec.std_err job_rec.std_in job_rec.std_out job_rec.submit_time job_rec.thread_spec job_rec.time_limit job_rec.time_min job_rec.total_cpus job_rec.total_nodes job_rec.tres_alloc_str job_rec.tres_bind job_rec.tres_fmt_alloc_str job_rec.tres_fmt_req_str job_rec.tres_freq job_rec.tres_per_job job_rec.tres_per_node job_rec.tres_per_socket job_rec.tres_per_task job_rec.tres_req_str job_rec.user_id job_rec.user_name job_rec.wait4switch job_rec.wait4switch_start job_rec.wckey job_rec.work_dir options.accel-bind options.account options.acctg-freq options.argv options.array options.async options.autocomplete options.batch options.bb options.bbf options.bcast options.bcast-exclude options.begin options.bell options.chdir options.cluster options.cluster-constraint options.clusters options.comment options.compress options.consolidate-segments options.constraint options.container options.container-id options.container-type options.context options.contiguous options.core-spec options.cores-per-socket options.cpu-bind options.cpu-freq options.cpu_bind options.cpus-per-gpu options.cpus-per-task options.deadline options.debugger-test options.delay-boot options.dependency options.disable-status options.distribution options.environment options.epilog options.error options.exact options.exclude options.exclusive options.export options.export-file options.external options.external-launcher options.extra options.extra-node-info options.get-user-env options.gid options.gpu-bind options.gpu-freq options.gpus options.gpus-per-node options.gpus-per-socket options.gpus-per-task options.gres options.gres-flags options.help options.het-group options.hint options.hold options.ignore-pbs options.ignore-signals options.immediate options.input options.interactive options.job-name options.jobid options.kill-command options.kill-on-bad-exit options.kill-on-invalid-dep options.label options.licenses options.mail-type options.mail-user options.mcs-label options.mem options.mem-bind options.mem-per-cpu options.mem-per-gpu options.mem-update options.mincpus options.mpi options.msg-timeout options.multi-prog options.network options.nice options.no-allocate options.no-bell options.no-kill options.no-requeue options.no-shell options.nodefile options.nodelist options.nodes options.ntasks options.ntasks-per-core options.ntasks-per-gpu options.ntasks-per-node options.ntasks-per-socket options.ntasks-per-tres options.oom-kill-step options.open-mode options.output options.overcommit options.overlap options.oversubscribe options.pack-group options.parsable options.partition options.power options.prefer options.preserve-env options.priority options.profile options.prolog options.propagate options.pty options.qos options.quiet options.quit-on-interrupt options.reboot options.relative options.requeue options.reservation options.resources options.resv-ports options.segment options.send-libs options.signal options.slurmd-debug options.sockets-per-node options.spread-job options.spread-segments options.stepmgr options.switches options.task-epilog options.task-prolog options.tasks-per-node options.test-only options.thread-spec options.threads options.threads-per-core options.time options.time-min options.tmp options.treewidth options.tres-bind options.tres-per-task options.uid options.unbuffered options.usage options.use-min-nodes options.verbose options.version options.wait options.wait-all-nodes options.wait-for-children options.wckey options.whole options.wrap options.x11 partition.allow_accounts partition.allow_alloc_nodes partition.allow_groups partition.allow_qos partition.alternate partition.billing_weights_str partition.def_mem_per_cpu partition.def_mem_per_node partition.default_time partition.deny_accounts partition.deny_qos partition.flag_default partition.flags partition.max_cpus_per_node partition.max_cpus_per_socket partition.max_mem_per_cpu partition.max_mem_per_node partition.max_nodes partition.max_nodes_orig partition.max_oversubscribe partition.max_share partition.max_time partition.min_nodes partition.min_nodes_orig partition.name partition.nodes partition.priority_job_factor partition.priority_tier partition.qos partition.state_up partition.total_cpus partition.total_nodes"),
}
# The only ones that 22.05 has. Later releases have the whole table.
OLD_CODES = each(None, """
    ESLURM_ACCESS_DENIED ESLURM_ACCOUNTING_POLICY ESLURM_INVALID_ACCOUNT ESLURM_INVALID_LICENSES
    ESLURM_INVALID_NODE_COUNT ESLURM_INVALID_TIME_LIMIT ESLURM_JOB_MISSING_SIZE_SPECIFICATION
    ESLURM_MISSING_TIME_LIMIT
    """)
