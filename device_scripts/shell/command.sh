# Runs a user's command beside links to its staged files, with stderr joined to stdout.
# $1: work folder. $2: marker. $3: folder of staged files. $4: library folders. $5: ADSP_LIBRARY_PATH. The rest: the command.

out=$1 marker=$2 staged=$3 libraries=$4 dsp_libraries=$5
shift 5

# adbd gives each shell a process group of its own, so this ends the command and all that it started.
trap 'kill -KILL 0' HUP PIPE TERM

mkdir "$out" && join_job "${out%/*}" && cd "$out" || exit 1
for file in "$staged"/* "$staged"/.[!.]*; do
    [ -f "$file" ] && ln -s "$file" .
done
(
    export_libraries "$libraries" "$dsp_libraries"
    PATH="$out:$PATH"
    exec "$@" </dev/null 2>&1
) &
wait "$!"
status=$?
log -p i -t droidai "$marker" 2>/dev/null
# A child that it left running would hold the output open.
trap '' TERM
kill -TERM 0
sleep 0.1 && kill -TERM 0 # One that was between fork and exec has missed the first.
exit "$status"
