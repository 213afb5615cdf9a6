# What the two ways of starting sshd share.

# become_sshd OPTION...: its logins get the image's variables, and find Slurm's files as the host does.
become_sshd() {
    local line settings=${SLURM_CONF_SERVER:+SLURM_CONF_SERVER=$SLURM_CONF_SERVER}
    [[ ! ${SLURMBED_CARRIER-} ]] || settings+=${SLURM_CONF:+ SLURM_CONF=$SLURM_CONF}
    while IFS= read -r line; do
        line=${line//\\/\\\\}
        settings+=" \"${line//\"/\\\"}\""
    done <"$LIB/environment"
    exec "$BIN/sshd" -f "$LIB/sshd_config" ${settings:+-o "SetEnv $settings"} "$@"
}
