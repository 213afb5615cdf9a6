name: slurmbed
description: Install slurmbed, cache its images, boot a Slurm cluster, and put Slurm's commands on PATH

inputs:
  options:
    description: Flags of `slurmbed up` that describe the cluster, such as `--nodes 2 --slurm 26.05`
    default: ""
  file:
    description: A slurmbed.toml. The default is the one in the workspace, if there is one
    default: ""
  up:
    description: Boot the cluster and put its commands on PATH. Tests that use the fixtures need only `false`
    default: "true"
  cache:
    description: Keep the images in GitHub's cache
    default: "true"

runs:
  using: composite
  steps:
    - id: install
      name: Install slurmbed
      shell: bash
      env:
        OPTIONS: ${{ inputs.options }}
        FILE: ${{ inputs.file }}
      run: |
        python -m pip install --quiet "$GITHUB_ACTION_PATH"
        # What has changed since the cache was written is built on top of it.
        key=$({
          echo "$OPTIONS"
          [[ ! -e ${FILE:-slurmbed.toml} ]] || cat "${FILE:-slurmbed.toml}"
          cd "$GITHUB_ACTION_PATH"
          find images runtime configless -type f ! -name '*.pyc' -print0 | sort -z | xargs -0 cat
        } | sha256sum)
        echo "key=slurmbed-$RUNNER_OS-$RUNNER_ARCH-${key::32}" >>"$GITHUB_OUTPUT"

    - id: restore
      if: inputs.cache == 'true'
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/${{ steps.install.outputs.key }}.tar
        key: ${{ steps.install.outputs.key }}

    - name: Load or build the images
      shell: bash
      env:
        OPTIONS: ${{ inputs.options }}
        FILE: ${{ inputs.file }}
        CACHE: ${{ inputs.cache }}
        # Named by the key, as one job can use the action for several clusters.
        ARCHIVE: ${{ runner.temp }}/${{ steps.install.outputs.key }}.tar
      run: |
        read -r -d '' -a options <<<"$OPTIONS" || :
        options+=(${FILE:+--file "$FILE"})
        if [[ -e $ARCHIVE ]]; then
          python -m slurmbed engine load "$ARCHIVE"
        elif [[ $CACHE == true ]]; then
          python -m slurmbed engine save "$ARCHIVE" "${options[@]}"
        fi
        python -m slurmbed build "${options[@]}"

    - if: inputs.cache == 'true' && steps.restore.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/${{ steps.install.outputs.key }}.tar
        key: ${{ steps.install.outputs.key }}

    - name: Boot the cluster
      if: inputs.up == 'true'
      shell: bash
      env:
        OPTIONS: ${{ inputs.options }}
        FILE: ${{ inputs.file }}
      run: |
        read -r -d '' -a options <<<"$OPTIONS" || :
        python -m slurmbed up "${options[@]}" ${FILE:+--file "$FILE"}
        python -m slurmbed wrappers >>"$GITHUB_PATH"
