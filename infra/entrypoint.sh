#!/bin/bash
# Runs `meanwhile "$@"`. Commands outlive the runner's process but not its container,
# so a runner that crashes is started again in here, where it finds them still running.
set -u

[[ ${1-} == runner ]] || exec meanwhile "$@"

child=
stopping=

stop() {
  stopping=1
  [[ -z $child ]] || kill -TERM "$child" 2>/dev/null
}
trap stop TERM INT

# In the background, because bash runs no trap until a foreground command has ended.
run() {
  "$@" &
  child=$!
  [[ -z $stopping ]] || stop
  # A signal makes `wait` return early. Once the child is gone, `wait` gives its real status.
  while kill -0 "$child" 2>/dev/null; do wait "$child" 2>/dev/null; done
  wait "$child" 2>/dev/null
  status=$?
  child=
}

while [[ -z $stopping ]]; do
  run meanwhile "$@"
  # 0: idle, or asked to stop. 2: it cannot start with these settings.
  if [[ -n $stopping || $status == 0 || $status == 2 ]]; then exit "$status"; fi
  printf '{"level":40,"time":%s000,"exitCode":%d,"msg":"the runner crashed; starting it again"}\n' \
    "$(date +%s)" "$status" >&2
  run sleep 1
done
