"""The items that Slurm looks for in each list that it searches, in any release from 22.05 on.

This says where an item belongs and how it is sought. Whether a build has it is the build's to say.
An item that takes a value ends with `=`.
"""

from slurmbed.model.site.gres import CONF as GRES
from slurmbed.model.site.reader import DATABASE, MAIN

_CONMGR = (
    "conmgr_connect_timeout= conmgr_max_connections= conmgr_quiesce_timeout= conmgr_read_timeout= "
    "conmgr_threads= conmgr_use_poll conmgr_wait_write_delay= conmgr_write_timeout="
)
_RATE_LIMITS = "rl_bucket_size= rl_log_freq= rl_refill_period= rl_refill_rate= rl_table_size="
_SLURMD = (
    "allow_ecores config_overrides contain_spank l3cache_as_socket numa_node_as_socket "
    f"shutdown_on_reboot {_CONMGR}"
)
_CERTIFICATES = " ".join(
    f"{daemon}_cert_file= {daemon}_cert_key_file="
    for daemon in ("ctld", "dbd", "restd", "sackd", "slurmd")
)
_TLS = f"{_CERTIFICATES} ca_cert_file= psk_file= psk_identity= security_policy_version="
_CERTGEN = "certgen_script= keygen_script="
_CERTMGR = (
    "certificate_renewal_period= generate_csr_script= get_node_cert_key_script= "
    "get_node_token_script= sign_csr_script= validate_node_script="
)
_IN_BOTH = {
    "AuthAltParameters": (
        "disable_token_creation jwks= jwt_key= max_token_lifespan= use_jwt_client_ids "
        "use_jwt_client_ids_only userclaimfield="
    ),
    "AuthInfo": "cred_expire= disable_sack socket= ttl= use_client_ids",
    "CommunicationParameters": (
        "DisableIPv4 EnableIPv6 NoAddrCache NoCtldInAddrAny NoInAddrAny "
        "block_null_hash block_zero_hash disable_http getnameinfo_cache_timeout= "
        "host_unreach_retry_count= keepaliveinterval= keepaliveprobes= keepalivetime="
    ),
    "LogTimeFormat": (
        "clock format_stderr iso8601 iso8601_ms rfc3339 rfc5424 rfc5424_ms short thread_id"
    ),
    "PrivateData": "accounts all events jobs nodes partitions reservations usage users",
    "TLSParameters": f"{_TLS} load_system_certificates",
}
_BCAST = "Compression= DestDir= send_libs"
_IN_SLURM_CONF = {
    "AccountingStorageParameters": (
        "SSL_CA= SSL_CAPATH= SSL_CERT= SSL_CIPHER= SSL_KEY= max_step_records="
    ),
    "AccountingStoreFlags": "job_comment job_env job_extra job_script no_stdio",
    "BcastParameters": _BCAST,
    "CertgenParameters": _CERTGEN,
    "CertmgrParameters": f"{_CERTMGR} single_use_tokens",
    "CliFilterParameters": "cli_filter_lua_path=",
    "DependencyParameters": "disable_remote_singleton kill_invalid_depend max_depend_depth=",
    "FederationParameters": "fed_display",
    "JobAcctGatherFrequency": "energy= filesystem= network= task=",
    "JobAcctGatherParams": "DisableGPUAcct NoShared OverMemoryKill UsePss no_file_cache",
    "JobCompParams": (
        "enable_job_start flush_timeout= poll_interval= purge_in_flight purge_non_blocking "
        "requeue_on_msg_timeout requeue_purge_in_flight send_comment send_script token_duration= "
        "topic= topic_job_start="
    ),
    "LaunchParameters": (
        "batch_step_set_cpu_freq disable_send_gids enable_nss_slurm "
        "interactive_step_set_cpu_freq mem_sort mpir_use_nodeaddr "
        "slurmstepd_memlock slurmstepd_memlock_all srun_exclusive_allocation test_exec "
        "ulimit_pam_adopt use_interactive_step"
    ),
    "LicenseParameters": "RemoteFuzzyMatch",
    "MCSParameters": "enforced noselect ondemandselect privatedata select",
    "MetricsParameters": "ignore_private_data",
    "MpiParams": "disable_slurm_hydra_bootstrap ports=",
    # On the line of a node.
    "Parameters": _SLURMD,
    "PreemptParameters": (
        "min_exempt_priority= reclaim_licenses reorder_count= send_user_signal strict_order "
        "suspend_grace_time= youngest_first"
    ),
    "PriorityFlags": (
        "ACCRUE_ALWAYS CALCULATE_RUNNING DEPTH_OBLIVIOUS INCR_ONLY MAX_TRES MAX_TRES_GRES "
        "NO_FAIR_TREE NO_NORMAL_ALL NO_NORMAL_ASSOC NO_NORMAL_PART NO_NORMAL_QOS NO_NORMAL_TRES "
        "SMALL_RELATIVE_TO_TIME"
    ),
    "SbcastParameters": _BCAST,
    "SchedulerParameters": (
        "Ignore_NUMA allow_zero_lic assoc_limit_stop batch_sched_delay= bb_array_stage_cnt= "
        "bf_allow_magnetic_slot bf_busy_nodes bf_continue bf_hetjob_immediate bf_hetjob_prio= "
        "bf_interval= bf_job_part_count_reserve= bf_licenses bf_max_job_array_resv= "
        "bf_max_job_assoc= bf_max_job_part= bf_max_job_start= bf_max_job_test= bf_max_job_user= "
        "bf_max_job_user_part= bf_max_time= bf_min_age_reserve= bf_min_prio_reserve= "
        "bf_node_space_size= bf_one_resv_per_job bf_resolution= bf_running_job_reserve "
        "bf_topopt_enable bf_topopt_iterations= bf_window= bf_window_linear= bf_yield_interval= "
        "bf_yield_rpc_cnt= bf_yield_rpc_count= bf_yield_sleep= build_queue_timeout= "
        "correspond_after_task_cnt= default_queue_depth= defer defer_batch delay_boot= "
        "disable_hetero_steps disable_hetjob_steps disable_job_shrink enable_job_state_cache "
        "enable_user_top extra_constraints ignore_constraint_validation ignore_prefer_validation "
        "jobs_per_user_per_hour= max_array_tasks= max_job_bf= max_rpc_cnt= max_rpc_count= "
        "max_sched_time= max_script_size= max_submit_line_size= max_switch_wait= "
        "no_backup_scheduling no_env_cache nohold_on_prolog_fail pack_serial_at_end "
        "partition_job_depth= permit_job_expansion preempt_reorder_count= preempt_strict_order "
        "preempt_youngest_first reduce_completing_frag requeue_delay= requeue_on_resume_failure "
        "requeue_setup_env_fail salloc_wait_nodes sbatch_wait_nodes sched_interval= "
        "sched_max_job_start= sched_min_interval= spec_cores_first step_retry_count= "
        "step_retry_time= time_min_as_soft_limit whole_hetjob whole_pack"
    ),
    "ScronParameters": "enable explicit_scancel",
    "SlurmctldParameters": (
        "allow_user_triggers cloud_dns cloud_reg_addrs disable_triggers enable_async_reply "
        "enable_configless enable_expedited_requeue enable_rpc_queue enable_stepmgr "
        "health_check_report idle_on_node_suspend max_dbd_msg_action= max_powered_nodes= "
        "no_quick_restart node_reg_mem_percent= power_save_interval= power_save_min_interval= "
        "preempt_send_user_signal reboot_from_controller reconfig_on_restart rl_enable "
        f"user_resv_delete validate_nodeaddr_threads= {_RATE_LIMITS} {_CONMGR}"
    ),
    "SlurmdParameters": _SLURMD,
    "SwitchParameters": (
        "adjust_limits def_ destroy_retries= disable_rdzv_get fm_auth= fm_authdir= "
        "fm_authdir_ctld= fm_mtls_ca= fm_mtls_cert= fm_mtls_key= fm_mtls_url= fm_url= "
        "hwcoll_addrs_per_job= hwcoll_num_nodes= imex_channel_count= imex_dev_major= jlope_auth= "
        "jlope_authdir= jlope_url= job_vni max_ nic_distribution_count= no_adjust_limits no_vni "
        "res_ single_node_vni tcs= vnis="
    ),
    "TopologyParam": (
        "BlockAsNodeRank Dragonfly NoCtldInAddrAny NoInAddrAny RoutePart RouteTree "
        "SwitchAsNodeRank TopoMaxSizeUnroll= TopoOptional"
    ),
    "X11Parameters": "home_xauthority",
}
# By file and key.
LISTS = {
    MAIN: _IN_BOTH | _IN_SLURM_CONF,
    DATABASE: _IN_BOTH | {"Parameters": "PreserveCaseResource PreserveCaseUser"},
    GRES: {
        "Flags": (
            "CountOnly all_sharing amd_gpu_env env_uuid explicit intel_gpu_env no_gpu_env "
            "nvidia_gpu_env one_sharing opencl_env"
        )
    },
}
# The plugins that read these need libraries or hardware, so a build may well be without them.
OF_OPTIONAL_PLUGINS = (
    "AccountingStorageParameters",
    "JobCompParams",
    "SwitchParameters",
    "TLSParameters",
)
# A compiler may write these into instructions and keep no string, so another vouches for each.
SHOWN_BY = dict.fromkeys(_RATE_LIMITS.split(), "rl_enable")
# Where Slurm looks for less than the manual's spelling.
SHORTENED = {
    "config_overrides": "config_override",
    "NoShared": "NoShare",
    **{name: name.removesuffix("s") for name in _IN_BOTH["PrivateData"].split()},
}

# Unless it is named below or by `Release.exact_items`, an item counts anywhere in the value, in
# any case. These count only as they are written.
EXACT_CASE = (
    "cred_expire= disable_sack disable_slurm_hydra_bootstrap "
    "disable_token_creation enable_expedited_requeue fed_display flush_timeout= "
    "load_system_certificates mem_sort no_quick_restart poll_interval= ports= "
    "single_use_tokens slurmstepd_memlock slurmstepd_memlock_all test_exec topic= "
    "topic_job_start= ttl= use_client_ids use_interactive_step use_jwt_client_ids "
    "use_jwt_client_ids_only userclaimfield= jwks= jwt_key= socket= cli_filter_lua_path= "
    f"imex_channel_count= imex_dev_major= requeue_delay= {_TLS} {_CERTGEN} {_CERTMGR}"
)
# These count only at the start of an item.
AT_START = f"def_ max_ res_ cli_filter_lua_path= requeue_delay= {_CONMGR} {_TLS} {_CERTMGR}"
# These count only as a whole item.
WHOLE = "OverMemoryKill conmgr_use_poll ignore_private_data"

# The manual lists these, though they ask for the default, or only a build for a Cray reads them.
ONLY_DOCUMENTED = {
    "CommunicationParameters": "CheckGhalQuiesce",
    "LaunchParameters": "cray_net_exclusive lustre_no_flush",
    "MCSParameters": "ondemand",
    "SchedulerParameters": "enable_hetjob_steps",
}
# Slurm skips these, and does what they ask for anyway.
FORMER_OPTIONS = {
    "JobAcctGatherParams": "NoOverMemoryKill",
    "LaunchParameters": "send_gids",
    "PriorityFlags": "FAIR_TREE",
    "PrivateData": "cloud",
    "SchedulerParameters": "assoc_limit_continue enable_hetero_steps",
    "X11Parameters": "local_xauthority",
}
