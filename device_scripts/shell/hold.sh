# Takes the lease. Prints the job's folder, or "held" and who by.
# $1: a name that no other command uses. $2: who is asking. $3: seconds that the lease lasts with no line on stdin.

tag_of $$ || exit 1
job="jobs/$1-$tag"
on_exit 'end_job "$home/$job"'
recover
mkdir -p "$home/$job" "$home/store" "$home/cache" && printf '%s\n' "$2" >"$home/$job/owner" || exit 1

# Each makes its folder before it looks for others, so of two that come at once, at least one sees the other.
for held in "$home"/jobs/*; do
    if [ "$held" != "$home/$job" ] && holds_lease "$held"; then
        printf 'held %s\n' "$(cat "$held/owner" 2>/dev/null)"
        exit 0
    fi
done
echo "$job"
while timeout "$3" sh -c 'read -r renewal'; do :; done
