# Removes what was used longest ago until at most $1 kilobytes are left, and prints each path. The rest: paths to keep.

limit=$1
shift
cd "$home" || exit 1
kept=" $* "
total=$(($(du -sk store | cut -f1) + $(du -sk cache | cut -f1)))
[ "$total" -gt "$limit" ] || exit 0
ls -dtr store/* cache/* 2>/dev/null | while [ "$total" -gt "$limit" ] && read -r entry; do
    case $kept in *" $entry "*) continue ;; esac
    total=$((total - $(du -sk "$entry" | cut -f1)))
    rm -rf "$entry" && echo "$entry"
done
exit 0
