# Written by `slurmbed compose`. Build the image with `slurmbed build`, and then:
#   docker compose up -d
#   docker compose exec submit as-user srun -N3 hostname
#   docker compose down -v
services:
  controller:
    image: slurmbed:24.11
    hostname: controller
    networks:
      cluster:
        ipv4_address: 198.19.254.2
    dns: 127.0.0.1
    dns_search: .
    cap_add: [NET_ADMIN, SYS_PTRACE, SYS_NICE]
    ulimits:
      nofile: 16384
    volumes: ['shared:/var/lib/slurmbed:nocopy', 'home:/home:nocopy']
    environment:
      SLURMBED_DAEMONS: munged slurmctld
      SLURMBED_PORT: '6817'
      SLURMBED_FOUNDER: controller submit n1 n2 n3
      SLURMBED_PARTS: '0'
    depends_on:
      _files:
        condition: service_completed_successfully
  submit:
    image: slurmbed:24.11
    hostname: submit
    networks:
      cluster:
        ipv4_address: 198.19.254.3
    dns: 127.0.0.1
    dns_search: .
    cap_add: [NET_ADMIN, SYS_PTRACE, SYS_NICE]
    ulimits:
      nofile: 16384
    volumes: ['shared:/var/lib/slurmbed:nocopy', 'home:/home:nocopy']
    environment:
      SLURMBED_DAEMONS: munged sackd
      SLURMBED_CONF_SERVER: controller:6817
  n1:
    image: slurmbed:24.11
    hostname: n1
    networks:
      cluster:
        ipv4_address: 198.19.254.64
    dns: 127.0.0.1
    dns_search: .
    cap_add: [NET_ADMIN, SYS_PTRACE, SYS_NICE]
    ulimits:
      nofile: 16384
    volumes: ['shared:/var/lib/slurmbed:nocopy', 'home:/home:nocopy']
    tmpfs: ['/var/spool/slurmd:exec,mode=0755,size=256m']
    environment:
      SLURMBED_DAEMONS: munged slurmd
      SLURMBED_CONF_SERVER: controller:6817
      SLURMBED_PARTS: '1'
  n2:
    image: slurmbed:24.11
    hostname: n2
    networks:
      cluster:
        ipv4_address: 198.19.254.65
    dns: 127.0.0.1
    dns_search: .
    cap_add: [NET_ADMIN, SYS_PTRACE, SYS_NICE]
    ulimits:
      nofile: 16384
    volumes: ['shared:/var/lib/slurmbed:nocopy', 'home:/home:nocopy']
    tmpfs: ['/var/spool/slurmd:exec,mode=0755,size=256m']
    environment:
      SLURMBED_DAEMONS: munged slurmd
      SLURMBED_CONF_SERVER: controller:6817
      SLURMBED_PARTS: '1'
  n3:
    image: slurmbed:24.11
    hostname: n3
    networks:
      cluster:
        ipv4_address: 198.19.254.66
    dns: 127.0.0.1
    dns_search: .
    cap_add: [NET_ADMIN, SYS_PTRACE, SYS_NICE]
    ulimits:
      nofile: 16384
    volumes: ['shared:/var/lib/slurmbed:nocopy', 'home:/home:nocopy']
    tmpfs: ['/var/spool/slurmd:exec,mode=0755,size=256m']
    environment:
      SLURMBED_DAEMONS: munged slurmd
      SLURMBED_CONF_SERVER: controller:6817
      SLURMBED_PARTS: '1'
  _files:
    image: slurmbed:24.11
    command: [/usr/lib/slurmbed/pack-files]
    network_mode: none
    volumes: ['shared:/var/lib/slurmbed:nocopy']
    environment:
      SLURMBED_FILE_0: |
        644 0 0/var/lib/slurmbed/etc/passwd
        user1:*:1001:1001::/home/user1:/bin/bash
        user2:*:1002:1002::/home/user2:/bin/bash
      SLURMBED_FILE_1: |
        644 0 0/var/lib/slurmbed/etc/group
        user1:x:1001:
        user2:x:1002:
      SLURMBED_FILE_2: |
        644 0 0/etc/slurm/plugstack.conf
        required /usr/lib/slurmbed/libslurmbed.so
      SLURMBED_FILE_3: |
        644 0 0/etc/slurm/cgroup.conf
        CgroupPlugin=disabled
      SLURMBED_FILE_4: |
        644 0 0/etc/slurm/slurmbed.envelope
        # slurmbed-envelope 1 default=runtime/oci files=
        # end
      SLURMBED_FILE_5: |
        644 0 0/etc/slurm/slurm.conf
        SlurmctldHost=controller
        SlurmUser=slurm
        SlurmdUser=root
        StateSaveLocation=/var/lib/slurmbed/state
        SlurmdSpoolDir=/var/spool/slurmd
        SlurmctldPidFile=/run/slurmctld/slurmctld.pid
        SlurmctldLogFile=/var/log/slurm/slurmctld.log
        SlurmdLogFile=/var/lib/slurmbed/hosts/%n/slurmd.log
        SlurmctldParameters=enable_configless
        AuthType=auth/munge
        ClusterName=slurmbed
        ProctrackType=proctrack/linuxproc
        TaskPlugin=task/none
        MailProg=/bin/true
        SelectTypeParameters=CR_Core_Memory
        SchedulerParameters=bf_interval=1,batch_sched_delay=0
        LaunchParameters=use_interactive_step
        ReturnToService=2
        KillWait=5
        SlurmdParameters=config_overrides
        DefMemPerCPU=2048
        MessageTimeout=10
        AcctGatherNodeFreq=3
        SlurmdTimeout=8
        SlurmctldTimeout=10
        AuthInfo=cred_expire=16
        JobCompType=jobcomp/filetxt
        JobCompLoc=/var/lib/slurmbed/state/completed.log
        NodeName=n[1-3] CPUs=8 Sockets=1 CoresPerSocket=8 RealMemory=16384
        PartitionName=debug Nodes=ALL Default=YES
        Include slurmbed.envelope
      SLURMBED_FILE_6: |
        644 0 0/var/lib/slurmbed/etc/hosts
        127.0.0.1 localhost
        198.19.254.2 controller
        198.19.254.3 submit
        198.19.254.64 n1
        198.19.254.65 n2
        198.19.254.66 n3
      SLURMBED_FILE_7: |
        644 0 1/etc/slurmbed/hardware
        1 8 1 16384
networks:
  cluster:
    internal: true
    driver_opts:
      com.docker.network.bridge.inhibit_ipv4: 'true'
    ipam:
      config: [{subnet: 198.19.254.0/23}]
volumes:
  shared: {}
  home: {}
