# Prints each process's pid and command line. A virtual phone on a minimal host has no ps, and lists pids alone.

ps -A -o pid,args 2>/dev/null || (cd /proc && printf '%s ?\n' [0-9]*)
