# Sent ahead of every other script. The host sets $home, droidai's one folder on the phone.

# A changed property's old value is kept in a file, so that any later command can put it back.
saved_vlog="$home/saved-vlog"

is_alive() {
    [ -n "$1" ] && kill -0 "$1" 2>/dev/null
}

restore_vlog() {
    { read -r vlog_owner && IFS= read -r old_vlog; } <"$saved_vlog" && setprop debug.nn.vlog "$old_vlog"
    rm -f "$saved_vlog"
}

# With noclobber only the first of two commands saves the value, so it is never droidai's own.
owns_vlog=
claim_vlog() {
    [ -n "$1" ] || return 0
    if (set -C && printf '%s\n%s\n' "$$" "$(getprop debug.nn.vlog)" >"$saved_vlog") 2>/dev/null; then
        owns_vlog=yes
        setprop debug.nn.vlog "$1"
    fi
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
        is_alive "${held##*-}" || rm -rf "$held"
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
