# Prints each process's pid and command line.

ps -A -o PID,ARGS
