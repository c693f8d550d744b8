# The other side of a remote check. A POSIX shell reads this from stdin, then one line that calls `main`.
#
# A shell, `head` or `tar` may read further ahead than it needs to. So pi sends nothing that has not
# been asked for, and the two take turns:
#
#   this side says              pi then sends
#   ready <machine>             an empty line, then a size and that many bytes of a tar file
#   more                        the next part, or the size 0
#   unpacked                    `beat` now and then, to which this side says `beat`
#   began, exited <status>      (nothing: these frame the output of each command)
#   done                        `end`
#   confirmed                   nothing more
#   stopping                    (nothing: pi has closed stdin)
#
# Each such line starts with a secret that is in no file, argument or environment, so the output of
# a check cannot pass for one.

# An assignment would keep a variable exported that came with the environment.
unset secret scratch patience folder listener timer since later written

# With job control, which a profile may turn on, `setsid` forks and exits with 0 whatever its command does.
set +m

say() {
  printf '%s %s\n' "$secret" "$*"
}

# Succeeds if there was anything to signal. On Linux, the variable also finds a daemon.
signal_commands() {
  found=false
  for target in $(
    cat "$scratch/group"
    grep -lF "PI_DELEGATE_CHECK=$scratch" /proc/[0-9]*/environ | cut -d/ -f3
  ); do
    kill "-$1" "$target" && found=true
  done
  "$found"
} 2>/dev/null

end_commands() {
  signal_commands TERM && signal_commands 0 && sleep 1 && signal_commands KILL
  rm -f "$scratch/group"
}

# Some tools make their folders read-only.
remove() {
  rm -rf "$@" 2>/dev/null || { chmod -R u+rwx "$@" && rm -rf "$@"; }
}

clean_up() {
  trap '' HUP INT TERM PIPE
  kill -KILL $listener $timer 2>/dev/null
  end_commands
  cd / && remove "$scratch"
}

# For the two helpers below. The main shell takes a signal only once its command has ended.
give_up() {
  trap '' HUP INT TERM PIPE
  touch "$scratch/stopped"
  if kill -TERM $$; then end_commands; else clean_up; fi
  exit 1
} 2>/dev/null

listen() {
  trap give_up HUP INT TERM PIPE
  while read -r word; do
    [ "$word" = end ] && exit 0
    touch "$scratch/heard"
    say beat
  done
  say stopping
  give_up
}

# A connection that is cut closes nothing, and only falls silent.
time_silence() {
  silence=0
  while [ "$silence" -lt "$patience" ]; do
    sleep 1
    silence=$((silence + 1))
    rm "$scratch/heard" && silence=0
  done
  give_up
}

receive() {
  while read -r size; do
    [ "$size" = 0 ] && touch "$scratch/received" && return
    PI_DELEGATE_CHECK=$scratch head -c "$size" || return
    touch "$scratch/heard"
    say more >&3
  done
}

unpack() {
  (cd "$scratch/tree" && tar -xmopf - && cat >/dev/null)
}

# Only `-cnewer` also sees `chmod` and `cp -p`, and busybox's `find` lacks it.
sees_every_change() {
  find "$scratch/stamp" -cnewer "$scratch/stamp" >/dev/null 2>&1
}

# The files that have not been written since `note_files`.
old_files() {
  if sees_every_change; then since=-cnewer; else since=-newer; fi
  (cd "$scratch/tree" && find . ! -type d ! "$since" ../stamp 2>/dev/null | LC_ALL=C sort)
}

# Some disks know only whole seconds, and would miss a write in that of the stamp.
await_later_time() {
  while touch "$scratch/now" && later=$(find "$scratch/now" -newer "$scratch/stamp"); do
    [ -z "$later" ] || return 0
    sleep 0.1 2>/dev/null || sleep 1
  done
}

note_files() {
  touch "$scratch/stamp"
  old_files >"$scratch/$1"
}

# Not every busybox has `comm`. Of the three lists, only a file that is no longer old is in just one.
written_among() {
  old_files >"$scratch/old" &&
    LC_ALL=C sort "$scratch/old" "$scratch/old" "$scratch/$1" | LC_ALL=C uniq -u
}

# It fails where that cannot be told, as with busybox or in an image without `find`.
is_as_sent() {
  sees_every_change && [ -s "$scratch/sent" ] && written=$(written_among sent) && [ -z "$written" ]
}

# To a build that knows only whole seconds, the files must still be newer than what `setup` built.
put_back() {
  sleep 1 && unpack <"$scratch/tree.tar"
}

# The command gets a process group of its own, so that all that it starts can be ended.
run() {
  say began
  if command -v setsid >/dev/null; then alone=setsid; else alone= && set -m; fi 2>/dev/null
  PI_DELEGATE_CHECK=$scratch $alone sh -c '
    echo "-$$ $$" >"$PI_DELEGATE_CHECK/group" && [ ! -e "$PI_DELEGATE_CHECK/stopped" ] || exit
    cd "$PI_DELEGATE_CHECK/tree" && mkdir -p "./$1" && cd "./$1" || exit
    exec "$(command -v bash || echo sh)" -c -- "$2"' sh "$folder" "$1" </dev/null 2>&1 3>&-
  status=$?
  set +m
  end_commands
  say exited "$status"
  return "$status"
}

# The arguments are the number of `setup` commands, and all the commands.
run_all() {
  setups=$1
  shift
  note_files sent
  if [ "$setups" -gt 0 ]; then
    sees_every_change && await_later_time
    while [ "$setups" -gt 0 ]; do
      run "$1" || return
      setups=$((setups - 1))
      shift
    done
    # What `setup` writes to the files of the tree does not land, so it must not be judged.
    is_as_sent || put_back || exit
    touch "$scratch/stamp"
  fi
  for text; do run "$text" || return; done
  written_among sent | head -n 100 | while IFS= read -r name; do say wrote "${name#./}"; done
}

main() {
  secret=$1 patience=$2 folder=$3 project=$4
  shift 4
  if [ -t 0 ]; then
    echo "It has a terminal, which would garble the files. Leave out -t or --pty." >&2
    exit 1
  fi
  [ -d "$project" ] && say shares
  say ready "$(uname -n)" "$(readlink /proc/self/ns/net 2>/dev/null)"
  # Until pi has heard that, it may end the job by force. So nothing is made before its answer.
  read -r _ || exit

  scratch=$(mktemp -d "${TMPDIR:-/tmp}/pi-delegate-check.XXXXXXXX") || exit
  scratch=$(cd "$scratch" && pwd -P) || exit
  trap clean_up EXIT
  trap 'exit 1' HUP INT TERM PIPE
  mkdir "$scratch/tree" || exit
  exec 3>&1
  time_silence >/dev/null 2>&1 3>&- &
  timer=$!

  # SIGKILL leaves a folder behind. One that is in use is written to every few seconds.
  find "${scratch%.*}".* -prune -type d -user "$(id -u)" -mmin +60 2>/dev/null |
    while IFS= read -r stale; do remove "$stale"; done

  if [ "$1" = 0 ]; then receive | unpack; else receive | tee "$scratch/tree.tar" | unpack; fi || exit
  [ -e "$scratch/received" ] || exit
  exec 3<&0
  listen <&3 &
  listener=$!
  say unpacked

  run_all "$@"
  # A job that is cancelled may lose its check a moment before this shell. The wait tells them apart.
  say done
  wait "$listener" && listener= && say confirmed
}
