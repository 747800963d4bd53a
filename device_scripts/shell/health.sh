# Prints how hot, charged and awake the phone is, and how fast its cores may run.
# $1: seconds to wait first. The wait is here so that hanging up ends it.

exec 2>/dev/null </dev/null
sleep "$1"
print_health
section end
