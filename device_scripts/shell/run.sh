# Runs one runner process between two logcat markers.
# $1: output folder. $2: marker. $3: value for debug.nn.vlog, or empty. $4: library folders.
# $5: ADSP_LIBRARY_PATH, or empty. The rest: the command.

out=$1 marker=$2 vlog=$3 libraries=$4 dsp_libraries=$5
shift 5

# The runner ends by itself when the host goes away; these traps then run, and the property is put back.
owns_vlog=
trap '[ -z "$owns_vlog" ] || restore_vlog' EXIT
trap 'exit 129' HUP PIPE TERM

rm -rf "$out"
mkdir -p "$out" || exit 74
if [ -n "$vlog" ]; then
    # With noclobber only the first of two commands saves the value, so it is never droidai's own.
    if (set -C && printf '%s\n%s\n' "$$" "$(getprop debug.nn.vlog)" >"$saved_vlog") 2>/dev/null; then
        owns_vlog=yes
        setprop debug.nn.vlog "$vlog"
    fi
fi

log -p i -t droidai "begin $marker" 2>/dev/null
(
    [ -z "$libraries" ] || export LD_LIBRARY_PATH="$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
    [ -z "$dsp_libraries" ] || export ADSP_LIBRARY_PATH="$dsp_libraries"
    cd "$out" && exec "$@"
)
status=$?
log -p i -t droidai "end $marker" 2>/dev/null
exit "$status"
