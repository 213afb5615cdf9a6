#!/bin/sh
# An empty database for each cluster to copy. Making one takes MariaDB longer than a whole boot.
set -eu
data=/usr/lib/slurmbed/database
mkdir "$data"
# Nothing is synced: a commit survives the host's death, though not the machine's.
cat >/usr/lib/slurmbed/mariadb.cnf <<'END'
[mariadbd]
socket = /run/mysqld/mysqld.sock
skip-networking
skip-grant-tables
debug-no-sync
innodb-flush-log-at-trx-commit = 2
innodb-doublewrite = 0
innodb-file-per-table = 0
innodb-undo-tablespaces = 0
innodb-stats-persistent = 0
innodb-use-native-aio = 0
innodb-data-file-path = ibdata1:4M:autoextend
innodb-temp-data-file-path = ibtmp1:4M:autoextend
innodb-autoextend-increment = 4
innodb-log-file-size = 8M
innodb-buffer-pool-size = 64M
innodb-lock-wait-timeout = 900
loose-innodb-snapshot-isolation = 0
max-allowed-packet = 16M
key-buffer-size = 1M
aria-pagecache-buffer-size = 1M
END
{
    echo 'CREATE DATABASE mysql;'
    echo 'USE mysql;'
    cat /usr/share/m*/m*_system_tables.sql
    # slurmdbd cannot create its database itself.
    echo 'CREATE DATABASE slurm_acct_db;'
} | /usr/sbin/mariadbd --defaults-file=/usr/lib/slurmbed/mariadb.cnf --user=root \
    --datadir="$data" --bootstrap
chown -R slurm:slurm "$data"
chmod 0700 "$data"
