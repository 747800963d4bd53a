# Streams the log from now on, for every process: drivers and crash dumps have pids of their own.
# $1: a marker, whose arrival tells the host that the stream works.

since=$(date +%s)
log -p i -t droidai "$1"
# Without the fraction, logcat would read the time as a count of lines.
exec logcat -v threadtime -b main -b system -b crash -T "$since.000"
