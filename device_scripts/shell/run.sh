# Runs one runner process between two logcat markers.
# $1: output folder. $2: marker. $3: value for debug.nn.vlog, or empty. $4: library folders.
# $5: ADSP_LIBRARY_PATH, or empty. The rest: the command.

out=$1 marker=$2 vlog=$3 libraries=$4 dsp_libraries=$5
shift 5

# The runner ends by itself when the host goes away; these traps then run, and the property is put back.
on_exit release_vlog

holds_lease "${out%/*}" || exit 75
rm -rf "$out"
mkdir "$out" && join_job "${out%/*}" || exit 74
claim_vlog "$vlog"

log -p i -t droidai "begin $marker" 2>/dev/null
(
    export_libraries "$libraries" "$dsp_libraries"
    cd "$out" && exec "$@"
)
status=$?
log -p i -t droidai "end $marker" 2>/dev/null
holds_lease "${out%/*}" || exit 75
exit "$status"
