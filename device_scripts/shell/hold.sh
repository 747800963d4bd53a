# Makes a folder for one command's work and prints its name. The folder lasts until the host hangs up.
# $1: a name that no other command uses.

job="jobs/$1-$$"
trap 'rm -rf "$home/$job"' EXIT
trap 'exit 129' HUP PIPE TERM
recover
mkdir -p "$home/$job" "$home/store" "$home/cache" || exit 1
echo "$job"
while read -r ignored; do :; done
