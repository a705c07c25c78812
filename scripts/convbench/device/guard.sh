# shellcheck shell=sh disable=SC2154
# Locks a device for one run, and cleans up when its input ends or its connection drops. It runs on
# the device, so that it still does so when the host is gone. session.py sets `base`, `home`, `run`,
# `owner`, `timeout_s` and `fixed`, and reads the lines that start with @.

fail() {
    echo "@error $*"
    exit
}

# Leaves the output in `answer`. Android 7 has no such commands, but exits 0.
run_power_command() {
    answer=$(cmd power "$@" 2>&1 </dev/null) || return
    case $answer in *"No shell command"* | *"Unknown command"*) return 1 ;; esac
}

set_fixed_performance() {
    run_power_command set-fixed-performance-mode-enabled "$1"
}

# Without it, a device whose screen is off suspends unless it is on USB. On a system that lacks the
# command, the executable detects each suspend and retakes the sample.
set_wake_lock() {
    run_power_command set-wakelock "$1" PARTIAL_WAKE_LOCK
}

# The marker files outlive this script if Android kills it, and the next run then finds them.
restore_power_settings() {
    [ ! -e "$home/awake" ] || { set_wake_lock release; rm -f "$home/awake"; }
    [ ! -e "$home/fixed" ] || { set_fixed_performance false && rm -f "$home/fixed"; }
}

stop_run() {
    [ ! -e "$run/status" ] && pid=$(cat "$run/pid") || return
    kill -s TERM -- "-$pid"
    for _ in 1 2 3 4 5 6 7 8 9 10; do
        kill -s 0 -- "-$pid" || return
        sleep 0.3
    done
    kill -s KILL -- "-$pid"
}

clean_up() {
    trap '' HUP INT TERM
    stop_run 2>/dev/null
    rm -rf "$run"
    if restore_power_settings; then echo @done; fi
    exit
}

trap '' PIPE
case $(uname -m) in
aarch64 | armv8*) ;;
*) fail "machine $(uname -m)" ;;
esac
{ command -v flock && command -v md5sum; } >/dev/null || fail tools
{ mkdir -p "$base" && echo : >"$base/probe.$$"; } || fail unwritable
chmod 755 "$base/probe.$$"
"$base/probe.$$" || refused=1
rm -f "$base/probe.$$"
[ -z "$refused" ] || fail noexec
[ -w "${home%/*}" ] && mkdir -p "$home" || home=$base
touch "$home/lock" || fail unwritable

# The kernel drops the lock with this process, so none is ever stale.
{
    waited=0
    until flock -n 0 <&9; do
        [ "$waited" -lt "$timeout_s" ] || fail "busy $(cat "$home/owner")"
        echo "@waiting $(cat "$home/owner")" || exit
        sleep 1
        waited=$((waited + 1))
    done
    trap clean_up HUP INT TERM
    echo "$owner" >"$home/owner"
    restore_power_settings
    rm -rf "$base"/convbench-run-*
    mkdir "$run" || fail unwritable
    if [ -n "$fixed" ]; then
        touch "$home/fixed"
        if ! set_fixed_performance true; then
            rm -rf "$home/fixed" "$run"
            echo "$answer"
            fail fixed
        fi
    fi
    touch "$home/awake"
    set_wake_lock acquire || rm -f "$home/awake"
    echo "@ready $(command -v sh)"
    read -r _
    clean_up
} 9<"$home/lock"
