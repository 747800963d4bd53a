# Sent ahead of every other script. The host sets $home, droidai's one folder on the phone.

# A changed property's old value is kept in a file, so that any later command can put it back.
saved_vlog="$home/saved-vlog"

# Sets $tag to PID.START, which no other process gets, even after a reboot. Fails if the process has ended.
tag_of() {
    { read -r process_status <"/proc/$1/stat"; } 2>/dev/null || return 1
    set -- "$1" ${process_status##*) }
    tag="$1.${21}"
    [ "$2" != Z ]
}

is_alive() {
    tag_of "${1%.*}" && [ "$tag" = "$1" ]
}

# A job's folder is the lease, for as long as the process in its name lives.
holds_lease() {
    is_alive "${1##*-}" && [ -d "$1" ]
}

# Lets whoever ends the job in folder $1 end this script too.
join_job() {
    tag_of $$ && echo "$tag" >"$1/running"
}

end_job() {
    if { read -r running <"$1/running"; } 2>/dev/null && is_alive "$running"; then
        kill -TERM "-${running%.*}"
    fi
    rm -rf "$1"
}

restore_vlog() {
    { read -r vlog_owner && IFS= read -r old_vlog; } <"$saved_vlog" && setprop debug.nn.vlog "$old_vlog"
    rm -f "$saved_vlog"
}

# With noclobber only the first of two commands saves the value, so it is never droidai's own.
owns_vlog=
claim_vlog() {
    [ -n "$1" ] || return 0
    tag_of $$
    if (set -C && printf '%s\n%s\n' "$tag" "$(getprop debug.nn.vlog)" >"$saved_vlog") 2>/dev/null; then
        owns_vlog=yes
        setprop debug.nn.vlog "$1"
    fi
}

# Runs $1 however the script ends, and lets no second signal cut that short.
# mksh forgets the status of a signal's handler if an EXIT trap follows it.
on_exit() {
    trap "trap '' HUP PIPE TERM; $1" EXIT
    trap "trap '' HUP PIPE TERM; trap - EXIT; $1; exit 129" HUP PIPE TERM
}

release_vlog() {
    [ -z "$owns_vlog" ] || restore_vlog
    owns_vlog=
}

export_libraries() {
    [ -z "$1" ] || export LD_LIBRARY_PATH="$1${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
    [ -z "$2" ] || export ADSP_LIBRARY_PATH="$2"
}

# Undoes what a killed command left, and leaves alone what a live one holds.
recover() {
    if [ -f "$saved_vlog" ]; then
        read -r vlog_owner <"$saved_vlog"
        is_alive "$vlog_owner" || restore_vlog
    fi
    for held in "$home"/jobs/*; do
        [ -d "$held" ] || continue
        holds_lease "$held" || end_job "$held"
    done
}

section() {
    printf '\n==droidai== %s\n' "$1"
}

print_health() {
    section thermal
    timeout 10 dumpsys thermalservice
    section battery
    timeout 10 dumpsys battery
    section power
    timeout 10 dumpsys power | grep -i wakefulness
    section clusters
    for policy in /sys/devices/system/cpu/cpufreq/policy*; do
        for reading in related_cpus cpuinfo_max_freq scaling_max_freq scaling_cur_freq; do
            value=
            read -r value <"$policy/$reading"
            printf '%s;' "$value"
        done
        echo
    done
}
