#!/bin/sh
# sh scripts/in-namespaces.sh <command> [arguments]
# Runs the command as if on a machine of its own: with no network but a loopback, its own host name
# and /run, and no process that outlives it. The cluster's servers start only in here.
set -eu
[ "$(id -u)" = 0 ] || { echo "This needs root, for network namespaces and Slurm." >&2; exit 1; }

# The shell stays as the first process, which has to reap orphans.
exec unshare --net --uts --mount --pid --fork --mount-proc --kill-child sh -ec '
  ip link set lo up
  # Slurm resolves no name on a machine whose only address is 127.0.0.1.
  ip address add 10.77.0.1/32 dev lo
  hostname localhost
  mount -t tmpfs -o mode=755 tmpfs /run
  mkdir /run/sshd
  PI_DELEGATE_OWN_NAMESPACES=1 "$@"
  exit' sh "$@"
